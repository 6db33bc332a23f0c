"""Names that come from others, made fit to be shown."""

from collections.abc import Sequence
from datetime import datetime


def printable(text: str) -> str:
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else each.encode("unicode_escape").decode() for each in text)


def first_few(names: Sequence[str], most: int) -> str:
    return with_more(names[:most], len(names) - most)


def with_more(names: Sequence[str], more: int) -> str:
    return ", ".join(names) + (f" and {more:,} more" if more > 0 else "")


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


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
