from collections.abc import Mapping
from typing import Any

from attrs import frozen

# A receipt or an event of the log, as it was read.
Row = Mapping[str, Any]


@frozen(kw_only=True)
class Job:
    """Whose receipts count. None is any."""

    definition_id: str | None
    target: str | None = None
    label: str | None = None

    def owns(self, row: Row) -> bool:
        """Another runner's rows name no target, and are known by their label."""
        if self.definition_id is not None and row.get("definition_id") != self.definition_id:
            return False
        if self.target is not None and row.get("target", self.target) != self.target:
            return False
        return self.label is None or row.get("instance_label") in (self.label, None)
