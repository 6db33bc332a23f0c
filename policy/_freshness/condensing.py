"""The few rows of a long file that still matter. In its place they give any job the same ledger and log.

That holds with further rows after them too. A change to these rules needs a new `SUMMARY_SCHEMA`.
"""

from collections.abc import Hashable, Iterable, Iterator

from .ledger import proofs
from .log import is_late
from .receipt import Row

SUMMARY_SCHEMA = "wipgate.freshness-summary.v1"


def condensed_receipts(receipts: Iterable[Row]) -> list[Row]:
    return _last_of_each(((_owner(row), row["repository"], row["outcome"], proofs(row)), row) for row in receipts)


def condensed_events(events: Iterable[Row]) -> list[Row]:
    """Every late end stays. Between two of them, one timely end of a job says as much as many."""

    def keyed() -> Iterator[tuple[Hashable, Row]]:
        late = 0
        for event in events:
            if event["event"] != "end":
                yield (_owner(event), event["event"]), event
            elif is_late(event):
                yield (late := late + 1), event
            else:
                yield (_owner(event), late), event

    return _last_of_each(keyed())


def _owner(row: Row) -> str:
    """All that `Job.owns` looks at. It is text, since a foreign row may have a list there."""
    return repr((row.get("definition_id"), "target" in row, row.get("target"), row.get("instance_label")))


def _last_of_each(keyed: Iterable[tuple[Hashable, Row]]) -> list[Row]:
    kept: dict[Hashable, Row] = {}
    for key, row in keyed:
        kept.pop(key, None)
        kept[key] = row
    return list(kept.values())
