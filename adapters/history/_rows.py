"""What every source does with its rows."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from wipgate.policy import Config
from wipgate.policy._history import History, RunSpan, TaskSpan, Unusable
from wipgate.policy._refusal import shown

from .._errors import InputError

Row = TaskSpan | RunSpan | Unusable

_NAMED_MAX = 3


def history_of(
    rows: Sequence[Row],
    *,
    source: str,
    until: datetime,
    blind_spots: Iterable[str],
    if_empty: str,
    configs: Iterable[tuple[datetime, Config]] = (),
    sees_integration: bool = True,
) -> History:
    """Refuses a source with no usable row. `if_empty` tells the user what to try instead."""
    history = History.of(
        (row for row in rows if isinstance(row, TaskSpan)),
        (row for row in rows if isinstance(row, RunSpan)),
        unusable=(row for row in rows if isinstance(row, Unusable)),
        source=source,
        until=until,
        configs=configs,
        sees_integration=sees_integration,
        blind_spots=blind_spots,
    )
    if history.tasks or history.runs:
        return history
    if not history.unusable:
        raise InputError("history_empty", f"There is no history in {source}. {if_empty}")
    named = "; ".join(f"{shown(each.name)}: {each.cause}" for each in history.unusable[:_NAMED_MAX])
    more = f"; and {left:,} more" if (left := len(history.unusable) - _NAMED_MAX) > 0 else ""
    raise InputError("history_unusable", f"Nothing in {source} can be used: {named}{more}.")
