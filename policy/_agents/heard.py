from datetime import datetime
from decimal import Decimal

from attrs import frozen

from .._amounts import MONEY_MAX, PLACES, TOKENS_MAX, billionths, from_billionths
from .._queue import JobResult


@frozen(kw_only=True)
class Usage:
    cost: Decimal | None = None
    tokens: int | None = None


@frozen(kw_only=True)
class Heard:
    """What an agent's output has said so far. `usage` is that of its `session`, and `earlier` that of those before."""

    usage: Usage = Usage()
    earlier: Usage = Usage()
    session: str | None = None
    error: str | None = None
    quota_spent: bool = False
    quota_until: datetime | None = None

    @property
    def total(self) -> Usage:
        costs = [each.cost for each in (self.earlier, self.usage) if each.cost is not None]
        counts = [each.tokens for each in (self.earlier, self.usage) if each.tokens is not None]
        return Usage(
            cost=from_billionths(min(sum(map(billionths, costs)), MONEY_MAX * 10**PLACES)) if costs else None,
            tokens=min(sum(counts), TOKENS_MAX) if counts else None,
        )

    @property
    def result(self) -> JobResult:
        until = self.quota_until if self.quota_spent else None
        return JobResult(
            cost=self.total.cost, tokens=self.total.tokens, quota_spent=self.quota_spent, quota_until=until
        )
