from collections import Counter
from typing import Any

from attrs import frozen

from .attempt import Finding
from .budget import Stop
from .receipt import Outcome, Receipt


@frozen(kw_only=True)
class Fire:
    """What one fire did. It is true unless an attempt failed or the fire was aborted.

    A dry run has a `plan` in place of `receipts`. With `overlap`, the same job was still running and nothing was done.
    """

    fire_id: str
    definition_id: str
    instance_label: str
    dry_run: bool
    overlap: bool = False
    active: int | None = None
    plan: tuple[Finding, ...] = ()
    receipts: tuple[Receipt, ...] = ()
    not_reached: tuple[str, ...] = ()
    stopped_by: Stop | None = None
    seconds: float = 0.0

    def __bool__(self) -> bool:
        outcomes = [*(each.outcome for each in self.plan), *(each.outcome for each in self.receipts)]
        return Outcome.FAILED not in outcomes and self.stopped_by is not Stop.ABORTED

    def _wrap(self, fields: dict[str, Any]) -> dict[str, Any]:
        counts = Counter(each.outcome for each in self.receipts)
        return {
            "schema_version": 1,
            "ok": bool(self),
            **fields,
            "counts": {str(each): counts[each] for each in Outcome},
        }
