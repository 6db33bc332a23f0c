"""Others' words as the text of a pull request or a comment: they read the same, and set nothing off."""

import re
from collections.abc import Collection
from typing import NamedTuple

from .._output import CUT_MARK, shortened, uncoloured
from .._secrets import masked

# Gitea takes 255 bytes of a title. GitHub takes 256 characters, and 65,536 of a body.
TITLE_BYTES_MAX = 250
BODY_BYTES_MAX = 60_000

_ZERO_WIDTH_SPACE = "\u200b"
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
# Each ends where a space of no width disarms it. Code is not spared: forges differ on what is code, and a squash
# makes the text a commit's message, which has none.
_TRIGGERS = re.compile(
    r"""
      (?<![a-z0-9])@(?=\S)                              # a mention, but no mail address
    | (?:[#!]|(?<![a-z0-9])gh-)(?=[*_~`]{0,6}[0-9])     # an issue by its number, whatever word closes it on this forge
    | &(?=\#x|commat;|num;|excl;)                       # those signs as entities
    | (?:clo(?=se)|fi(?=x)|resol(?=ve))                 # a closing word before a link, which stays whole
      (?=[a-z]{1,3}(?![a-z])[\W_]{0,80}(?:https?:|www\.|[\[<&]))
    | <(?=!--)                                          # hidden text
    | ^[ \t]{0,8}/(?=[a-z-]{1,40}(?:\s|$))              # a command for a bot
    """,
    re.ASCII | re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)


class RequestText(NamedTuple):
    title: str
    body: str


def request_text(
    task: str, brief: str | None, report: str | None, secrets: Collection[str], *, closes: int | None = None
) -> RequestText:
    """The title is the brief's first line, less the marks of a heading, or else the task's name.

    The issue that it `closes` is named ahead of the report, which may leave a fence open.
    """
    lines = (re.sub(r"^#+(\s|$)", "", line.strip("\ufeff \t")) for line in plain(brief or "", secrets).splitlines())
    title = " ".join(next(filter(str.strip, lines), task).split())
    body = "\n\n".join(filter(None, [f"Closes #{closes}" if closes else "", harmless(report or "", secrets)]))
    return RequestText(harmless(title, secrets, TITLE_BYTES_MAX, "…"), body)


def harmless(text: str, secrets: Collection[str], bytes_max: int = BODY_BYTES_MAX, cut_mark: str = CUT_MARK) -> str:
    """It mentions nobody, closes no issue, commands no bot, has no HTML comment and shows no secret."""
    return shortened(_TRIGGERS.sub(rf"\g<0>{_ZERO_WIDTH_SPACE}", plain(text, secrets).strip()), bytes_max, cut_mark)


def plain(text: str, secrets: Collection[str]) -> str:
    """Controls go first, since taking one out may join the pieces of a secret or a mention."""
    return masked(_CONTROLS.sub("", uncoloured(text.encode(errors="replace").decode())), secrets)
