"""Names that come from others, made fit to be shown."""

import re
from collections.abc import Sequence
from datetime import datetime

QUOTED_LETTERS_MAX = 200

# The scripts that spell with joiners: Arabic and its kin, those of India, Myanmar, Khmer and Mongolian.
_JOINING = r"[\u0600-\u0dff\u1000-\u109f\u1780-\u18af\ufb50-\ufdff\ufe70-\ufefc]"
_EMOJI = r"[\u2190-\u2bff\U0001f000-\U0001faff]"
# England, Scotland and Wales. Any other run of these invisible letters could hide a message.
_FLAGS = "|".join("".join(chr(0xE0000 + ord(each)) for each in f"gb{land}\x7f") for land in ("eng", "sct", "wls"))
# What Python calls unprintable, in the places where it is plain spelling. The newest emoji are unknown to it.
_SPELLING = (
    rf"\u3000|\U0001f3f4(?:{_FLAGS})|{_EMOJI}\ufe0f?(?:\u200d(?={_EMOJI}))?"
    rf"|(?<={_JOINING})[\u200c\u200d]|\u200c(?={_JOINING})"
)
# Python calls these printable, but they leave no mark.
_BLANK = "\u034f\u115f\u1160\u3164\uffa0"


def printable(text: str) -> str:
    """As it was written, but what could deceive is spelled out: control codes, turns of direction, hidden marks."""
    if text.isascii() and text.isprintable():
        return text
    return re.sub(rf"({_SPELLING})|[^ -~]", lambda found: found[1] or _spelled_out(found[0]), text)


def _spelled_out(letter: str) -> str:
    return letter if letter.isprintable() and letter not in _BLANK else letter.encode("unicode_escape").decode()


def first_few(names: Sequence[str], most: int) -> str:
    return with_more(names[:most], len(names) - most)


def with_more(names: Sequence[str], more: int) -> str:
    return ", ".join(names) + (f" and {more:,} more" if more > 0 else "")


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def times(count: int) -> str:
    return {1: "once", 2: "twice", 3: "three times"}.get(count, f"{count:,} times")


def as_sentence(words: str) -> str:
    """They must not begin with a name, which would lose its case."""
    return words[:1].upper() + words[1:] + ("" if words.endswith((".", "?", "!")) else ".")


def with_cause(words: str, cause: str | None) -> str:
    """The cause is others' text, and is cut to one short line."""
    if not (line := " ".join((cause or "").split())):
        return words
    return f"{words}: {line[:QUOTED_LETTERS_MAX]}{'...' * (len(line) > QUOTED_LETTERS_MAX)}"


def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{int(seconds)}s"
    minutes = int(seconds // 60)
    if minutes < 60:
        return f"{minutes}m {int(seconds % 60):02}s"
    hours, minutes = divmod(minutes, 60)
    return f"{hours}h {minutes:02}m" if hours < 48 else f"{hours // 24}d {hours % 24}h"


def moment(time: datetime) -> str:
    """To the second, in this machine's zone, and in a form that options take back."""
    return time.astimezone().isoformat(timespec="seconds")
