"""How a rule says no."""

from typing import Any

from attrs import frozen
from returns.result import Failure, Result

SHOWN_MAX = 60


@frozen
class Refusal:
    """Why a rule will not take its input. It is the failure of a `Result`.

    Attributes:
        code: A stable word for programs, such as "unknown_pool".
        message: The cause and the way out, for people.
    """

    code: str
    message: str


def refuse(code: str, message: str) -> Result[Any, Refusal]:
    return Failure(Refusal(code, message))


def shown(value: object) -> str:
    """Someone else's value, short and quoted, to stand in a message."""
    if isinstance(value, dict | list | tuple):
        return "a mapping" if isinstance(value, dict) else "a list"
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    if isinstance(value, int) and value.bit_length() > 256:
        return "a huge number"
    text = repr(value)
    return text if len(text) <= SHOWN_MAX else f"{text[: SHOWN_MAX - 3]}..."
