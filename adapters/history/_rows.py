"""What every source does with its rows."""

from collections.abc import Sequence
from typing import Any

from wipgate.policy._history import History, RunSpan, TaskSpan, Unusable
from wipgate.policy._refusal import shown

from .._errors import InputError

Row = TaskSpan | RunSpan | Unusable

_NAMED_MAX = 3


def history_of(rows: Sequence[Row], *, source: str, if_empty: str, **options: Any) -> History:
    """`History.of` with its `options`, but a source with no usable row is refused. `if_empty` says what to try."""
    tasks = (row for row in rows if isinstance(row, TaskSpan))
    runs = (row for row in rows if isinstance(row, RunSpan))
    unusable = (row for row in rows if isinstance(row, Unusable))
    history = History.of(tasks, runs, unusable=unusable, source=source, **options)
    if history.tasks or history.runs:
        return history
    if not history.unusable:
        raise InputError("history_empty", f"There is no history in {source}. {if_empty}")
    named = "; ".join(f"{shown(each.name)}: {each.cause}" for each in history.unusable[:_NAMED_MAX])
    more = f"; and {left:,} more" if (left := len(history.unusable) - _NAMED_MAX) > 0 else ""
    raise InputError("history_unusable", f"Nothing in {source} can be used: {named}{more}.")
