"""How much one fire may do."""

from enum import StrEnum, auto

from attrs import frozen

SURVEY_SECONDS_MAX = 60.0


class Stop(StrEnum):
    """Why a fire ended before its plan did."""

    LIMIT = auto()
    DEADLINE = auto()
    ABORTED = auto()
    PRIMARY_LOST = auto()


@frozen
class Budget:
    """At most `checks` heads are read, and of those repositories at most `limit` are reconciled."""

    limit: int
    checks: int
    max_seconds: float

    @property
    def survey_seconds(self) -> float:
        """For asking the target how old its repositories are."""
        return min(self.max_seconds / 4, SURVEY_SECONDS_MAX)


@frozen
class Spent:
    attempts: int = 0
    reconciled: int = 0
    longest_seconds: float = 0.0

    def plus(self, seconds: float, *, reconciled: bool) -> "Spent":
        return Spent(self.attempts + 1, self.reconciled + reconciled, max(self.longest_seconds, seconds))


def must_stop(budget: Budget, spent: Spent, seconds_left: float) -> Stop | None:
    """The first is always attempted. A later one begins only if the longest so far would still fit."""
    if spent.reconciled >= budget.limit:
        return Stop.LIMIT
    return Stop.DEADLINE if spent.attempts and seconds_left < spent.longest_seconds else None
