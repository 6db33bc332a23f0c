"""The runs of each pool, in the form that replay and advice work on."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from .._pools import Run
from .history import RunSpan
from .stays import NEVER, Stay, ticks


class Turn(NamedTuple):
    run: Run
    arrived: int
    started: int
    ended: int

    @property
    def wait(self) -> int:
        return self.started - self.arrived

    @property
    def stay(self) -> Stay:
        return Stay(self.started, self.ended, self.run.weight)


def turns_of(spans: Sequence[RunSpan]) -> dict[str, list[Turn]]:
    """By pool, in order of arrival."""
    pools: dict[str, list[Turn]] = {}
    for span in spans:
        turn = Turn(span.run, ticks(span.arrived_at), ticks(span.started_at), ticks(span.ended_at))
        pools.setdefault(span.run.pool, []).append(turn)
    return {pool: sorted(turns, key=lambda turn: turn.arrived) for pool, turns in sorted(pools.items())}


def those_started(turns: Iterable[Turn]) -> list[Turn]:
    return [turn for turn in turns if turn.started < NEVER]
