"""What is kept of a job's output, and of others' long texts."""

import re
from collections.abc import Collection
from enum import StrEnum
from typing import NamedTuple

from ._secrets import masked

OUTPUT_BYTES_MAX = 16 * 1024
LAST_LINES = 20
LAST_LINES_BYTES_MAX = 4 * 1024
CUT_MARK = "\n\n[The rest was cut.]"

_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


class Lead(StrEnum):
    """What stands before an agent's own words in a job's `problem`. They run to its end."""

    ERROR = "The agent reported an error"
    NO_WORK = "The agent did no work"
    CUT_SHORT = "The agent was cut short"


_QUOTATION = re.compile(f"({'|'.join(Lead)}): .*", re.DOTALL)


def unquoted(problem: str | None) -> str | None:
    """Less what it quotes of an agent's output."""
    return problem and _QUOTATION.sub(r"\1.", problem)


class JobTexts(NamedTuple):
    """What a job has left in the store. `report` is that of one which did not succeed, and so has no other."""

    output: str = ""
    report: str = ""

    @property
    def last_lines(self) -> str:
        return _last("\n".join(self.output.rstrip().split("\n")[-LAST_LINES:]), LAST_LINES_BYTES_MAX)


def to_keep(output: bytes, secrets: Collection[str]) -> str:
    """Its end, as plain text."""
    return _last(masked(uncoloured(output.decode(errors="replace")), secrets), OUTPUT_BYTES_MAX)


def uncoloured(text: str) -> str:
    """With one kind of line end."""
    return _COLOUR.sub("", text).replace("\r\n", "\n").replace("\r", "\n")


def shortened(text: str, bytes_max: int, mark: str = CUT_MARK) -> str:
    """Its beginning. The mark counts towards the limit."""
    if len(encoded := text.encode()) <= bytes_max:
        return text
    return encoded[: bytes_max - len(mark.encode())].decode(errors="ignore") + mark


def fenced(lines: str) -> str:
    """In a fence that nothing in them can close."""
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", lines)), default=0))
    return lines and f"{fence}\n{lines}\n{fence}"


def _last(text: str, bytes_max: int) -> str:
    return text.encode()[-bytes_max:].decode(errors="ignore")
