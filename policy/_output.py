"""What is kept of a job's output."""

import re
from collections.abc import Collection
from enum import StrEnum
from typing import NamedTuple

from ._secrets import masked

OUTPUT_BYTES_MAX = 16 * 1024
LAST_LINES = 20
LAST_LINES_BYTES_MAX = 4 * 1024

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


class Kept(NamedTuple):
    """What a job has left in the store. `report` is that of one which did not succeed, and so has no other."""

    output: str = ""
    report: str = ""

    @property
    def last_lines(self) -> str:
        return _last("\n".join(self.output.rstrip().split("\n")[-LAST_LINES:]), LAST_LINES_BYTES_MAX)


def to_keep(output: bytes, secrets: Collection[str]) -> str:
    """Its end, as plain text."""
    text = _COLOUR.sub("", output.decode(errors="replace")).replace("\r\n", "\n").replace("\r", "\n")
    return _last(masked(text, secrets), OUTPUT_BYTES_MAX)


def fenced(lines: str) -> str:
    """In a fence that nothing in them can close."""
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", lines)), default=0))
    return lines and f"{fence}\n{lines}\n{fence}"


def _last(text: str, bytes_max: int) -> str:
    return text.encode()[-bytes_max:].decode(errors="ignore")
