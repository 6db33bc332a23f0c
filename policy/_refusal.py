"""How a rule says no."""

from typing import Any, Never, TypeVar

from attrs import frozen
from returns.primitives.exceptions import UnwrapFailedError
from returns.result import Failure, Result

SHOWN_MAX = 60

Cause = TypeVar("Cause", bound="Refusal | tuple[object, ...]")


@frozen
class Refusal:
    """Why a rule will not take its input. It is the failure of a `Result`.

    Attributes:
        code: A stable word for programs, such as "unknown_pool".
        message: The cause and the way out, for people.
    """

    code: str
    message: str


class _Explained(Failure[Any]):  # type: ignore[misc]
    """A `Failure` whose `unwrap` says why. A plain one does so only for an exception, which a tuple cannot be."""

    __slots__ = ()

    def unwrap(self) -> Never:
        error, cause = UnwrapFailedError(self), self.failure()
        error.args = (f"{cause.code}: {cause.message}" if isinstance(cause, Refusal) else "\n".join(map(str, cause)),)
        raise error

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Failure) and bool(self.failure() == other.failure())

    def __repr__(self) -> str:
        return f"<Failure: {self.failure()}>"

    def equals(self, other: object) -> bool:
        return self == other

    __hash__ = Failure.__hash__


def failure(cause: Cause) -> Result[Any, Cause]:
    """Every `Failure` of ours is made here."""
    return _Explained(cause)


def refuse(code: str, message: str) -> Result[Any, Refusal]:
    return failure(Refusal(code, message))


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
