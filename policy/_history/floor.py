"""The counts of one factory during a replay, and its gate."""

from collections import defaultdict

from attrs import evolve

from .._capacity import Backpressure, CapacityReason, Counts, Snapshot, Tally, decide_capacity
from .lives import Life
from .stays import instant

REMEMBERED_MAX = 20_000

_STAND_IN = "not/known"


class Floor:
    """Each scope's counts are [in flight, in integration]. Without limits, nothing is refused."""

    def __init__(self, limits: Backpressure | None) -> None:
        self._overall = [0, 0]
        self._by_repository: dict[str | None, list[int]] = defaultdict(lambda: [0, 0])
        self.configure(limits)

    def configure(self, limits: Backpressure | None) -> None:
        self._limits = limits
        self._decided: dict[tuple[object, ...], CapacityReason | None] = {}

    def start(self, life: Life) -> None:
        """What lasts no time at all never counts."""
        if life.started < life.closed:
            self._count(life, 1, life.integration == life.started)

    def integrate(self, life: Life) -> None:
        self._count(life, 0, 1)

    def close(self, life: Life) -> None:
        self._count(life, -1, -(life.integration < life.closed))

    def refusal(self, life: Life, now: int) -> CapacityReason | None:
        if self._limits is None or not life.gated:
            return None
        if life.task in self._limits.exceptions:
            return self._decide(self._limits, life, now)
        # With no exception, a decision rests on the counts alone.
        key = (life.repository, *self._overall, *self._by_repository[life.repository], self._by_repository[None][0])
        if key not in self._decided:
            if len(self._decided) > REMEMBERED_MAX:
                self._decided.clear()
            self._decided[key] = self._decide(self._limits, life, now)
        return self._decided[key]

    def _count(self, life: Life, in_flight: int, integration: int) -> None:
        for counts in (self._overall, self._by_repository[life.repository]):
            counts[0] += in_flight
            counts[1] += integration

    def _decide(self, limits: Backpressure, life: Life, now: int) -> CapacityReason | None:
        def tally(counts: list[int]) -> Tally:
            return Tally(Counts(*counts), (), ())

        scopes = {name: tally(self._by_repository[name]) for name in (None, life.repository)}
        # A task whose repository is not known can be held only to the global limits.
        decision = decide_capacity(
            Snapshot({}, tally(self._overall), scopes),
            limits if life.repository else evolve(limits, repositories={}),
            task=life.task,
            repository=life.repository or _STAND_IN,
            now=instant(now),
        )
        return None if decision else decision.reason
