from collections.abc import Mapping
from datetime import datetime
from decimal import Decimal

from attrs import evolve, field, frozen

from .._amounts import MONEY_MAX, PLACES, TOKENS_MAX, billionths, from_billionths
from .._queue import JobResult

SESSIONS_MAX = 100


@frozen(kw_only=True)
class Usage:
    cost: Decimal | None = None
    tokens: int | None = None


@frozen(kw_only=True)
class Heard:
    """What an agent's output has said so far. `sessions` has the totals that may still run on, and `used` the rest."""

    used: Usage = Usage()
    sessions: Mapping[str, Usage] = field(factory=dict)
    # Whether the last run has given its final event. None before any event.
    final: bool | None = None
    error: str | None = None
    quota_spent: bool = False
    quota_until: datetime | None = None

    def with_more(self, usage: Usage) -> "Heard":
        return evolve(self, used=_sum(self.used, usage))

    def with_totals(self, session: str, usage: Usage) -> "Heard":
        """They replace the session's last, but for a figure that is unknown."""
        sessions = dict(self.sessions)
        last = sessions.pop(session, Usage())
        sessions[session] = Usage(
            cost=last.cost if usage.cost is None else usage.cost,
            tokens=last.tokens if usage.tokens is None else usage.tokens,
        )
        oldest = sessions.pop(next(iter(sessions))) if len(sessions) > SESSIONS_MAX else Usage()
        return evolve(self.with_more(oldest), sessions=sessions)

    @property
    def result(self) -> JobResult:
        until = self.quota_until if self.quota_spent else None
        total = _sum(self.used, *self.sessions.values())
        return JobResult(cost=total.cost, tokens=total.tokens, quota_spent=self.quota_spent, quota_until=until)


def _sum(*usages: Usage) -> Usage:
    costs = [each.cost for each in usages if each.cost is not None]
    counts = [each.tokens for each in usages if each.tokens is not None]
    return Usage(
        cost=from_billionths(min(sum(map(billionths, costs)), MONEY_MAX * 10**PLACES)) if costs else None,
        tokens=min(sum(counts), TOKENS_MAX) if counts else None,
    )
