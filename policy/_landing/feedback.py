"""What a repair tells the developer."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from .._output import fenced, shortened
from .._sync import plain
from .._tasks import FEEDBACK_BYTES_MAX
from .reading import CheckRun, Comment
from .reviews import Remark

LOG_LINES = 80
LINE_LETTERS_MAX = 400
PARTS_MAX = 200
TITLE_BYTES_MAX = 200

_STAMP = re.compile(r"^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ", re.MULTILINE)
# How Actions, on GitHub and on Gitea, ends a step that has failed. Clean-up fills the log after it.
_STEP_FAILED = re.compile(r"##\[error\](Process completed|The (process|operation|job|action) )|❌\s+Failure - ")
_STEP_BEGAN = re.compile(r"##\[group\]Run |⭐ Run ")
_ERROR = re.compile(r"\b(error|fail(ed|ure)?|panic|traceback|not ok)\b", re.IGNORECASE)
_CUT = "\n\n[{:,} more bytes were cut.]"


class _Part(NamedTuple):
    title: str
    text: str
    is_log: bool = False


def feedback(
    base: str | None,
    conflicts: Sequence[str] | None,
    remarks: Sequence[Remark],
    failed: Sequence[tuple[CheckRun, str | None]],
    secrets: Collection[str],
) -> str:
    """Short parts are whole, and long ones share the room that is left. `failed` has each check with its log."""
    parts = []
    if conflicts is not None:
        files = "".join(f"\n- {each}" for each in conflicts)
        parts.append(_Part("A conflict", f"Merge `{base}` into your branch, and resolve the conflicts.\n{files}"))
    parts += [_of_remark(each) for each in remarks if each.asks]
    parts += [
        _Part(f"The check {check.name} has failed", telling_part(plain(log or check.summary, secrets)), is_log=True)
        for check, log in failed
    ]
    parts += [_of_remark(each) for each in remarks if not each.asks]
    left_out = f"\n\n[{len(parts) - PARTS_MAX:,} more checks and comments were cut.]" if parts[PARTS_MAX:] else ""
    parts = [_Part(plain(title, secrets), plain(text, secrets), is_log) for title, text, is_log in parts[:PARTS_MAX]]
    room = FEEDBACK_BYTES_MAX - len(left_out)
    written = {}
    for place, (index, part) in enumerate(sorted(enumerate(parts), key=lambda each: len(each[1].text.encode()))):
        written[index] = _written(part, room // (len(parts) - place))
        room -= len(written[index].encode())
    return "".join(text for _, text in sorted(written.items())).rstrip() + left_out


def telling_part(log: str) -> str:
    """The end of the step that failed. If that is long, also the first lines before it that speak of an error."""
    lines = _STAMP.sub("", log).rstrip().split("\n")
    end = next((at + 1 for at, line in enumerate(lines) if _STEP_FAILED.search(line)), len(lines))
    start = next((at for at in reversed(range(end)) if _STEP_BEGAN.search(lines[at])), 0)
    earlier, last = lines[start:end][:-LOG_LINES], lines[start:end][-LOG_LINES:]
    errors = list(filter(_ERROR.search, earlier))[: LOG_LINES // 4]
    cut = [f"[{len(earlier) - len(errors):,} lines were cut.]"] if len(earlier) > len(errors) else []
    return "\n".join(line[:LINE_LETTERS_MAX] + "…" * (len(line) > LINE_LETTERS_MAX) for line in errors + cut + last)


def _of_remark(remark: Remark) -> _Part:
    said = remark.said
    if isinstance(said, Comment) and said.path:
        return _Part(f"{said.author} on {said.path}" + (f", line {said.line}" if said.line else ""), said.body)
    return _Part(f"{said.author} {'asks for changes' if remark.asks else 'remarks'}", said.body)


def _written(part: _Part, bytes_max: int) -> str:
    title = shortened(" ".join(part.title.split()), TITLE_BYTES_MAX, "")
    whole = part.text.strip().encode()
    size = len(whole)
    while True:
        # A log says most at its end.
        text = (whole[len(whole) - size :] if part.is_log else whole[:size]).decode(errors="ignore")
        cut = _CUT.format(len(whole) - size) if size < len(whole) else ""
        written = f"### {title}\n\n{fenced(text) if part.is_log else text}{cut}".rstrip() + "\n\n"
        if (excess := len(written.encode()) - bytes_max) <= 0:
            return written
        size = max(size - excess, size // 2)
