"""The recorded runs of one pool, put to its rule again under another limit."""

from collections import Counter, OrderedDict
from collections.abc import Sequence
from heapq import heappop, heappush
from itertools import islice
from typing import NamedTuple

from .._config import PoolLimit
from .._leases import Presence
from .._pools import Entry, Pool, PoolReason, starting, verdicts
from .intervals import NEVER
from .pace import Pace
from .timed import TimedRun

# A backlog may grow without end under too low a limit. Past this many waiters, nobody is looked at.
WAITERS_SEEN_MAX = 200


class ReplayedRuns(NamedTuple):
    """The runs that start, by their place among those given, and how many first waited for each reason."""

    started: dict[int, TimedRun]
    held: Counter[str]


def replay_runs(turns: Sequence[TimedRun], limit: PoolLimit, pace: Pace | None = None) -> ReplayedRuns:
    """`turns` are in order of arrival.

    One that never started has no known length. It waits as long as it did, and is dropped if its turn comes.
    The others last as long as they did, or as `pace` says.
    """
    holders: dict[int, Entry] = {}
    waiters: OrderedDict[int, Entry] = OrderedDict()
    leaving: list[tuple[int, int]] = []
    started: dict[int, TimedRun] = {}
    held: Counter[str] = Counter()

    def pool() -> Pool:
        seen = islice(waiters.values(), WAITERS_SEEN_MAX)
        return Pool("", {"": limit}, [*holders.values()], seen, lambda _: Presence.HERE)

    def start(now: int) -> None:
        # Each start brings more waiters into view, and one that is dropped leaves its room free.
        while waiters and (granted := starting(pool())):
            for index in (int(entry.lease) for entry in granted):
                entry, turn = waiters.pop(index), turns[index]
                if turn.started < NEVER:
                    end = NEVER if turn.ended == NEVER else now + turn.ended - turn.started
                    if pace:
                        end = pace.enter(index, now, turn.run.weight)
                    started[index] = TimedRun(turn.run, turn.arrived, now, end)
                    holders[index] = entry
                    heappush(leaving, (end, index))

    def run_until(time: int) -> None:
        while leaving and leaving[0][0] <= time:
            now, index = heappop(leaving)
            holders.pop(index, None)
            waiters.pop(index, None)
            start(now)

    for index, turn in enumerate(turns):
        run_until(turn.arrived)
        waiters[index] = Entry.of(turn.run, str(index))
        if turn.started == NEVER:
            heappush(leaving, (turn.ended, index))
        start(turn.arrived)
        if index in waiters:
            ahead = islice(waiters.values(), min(len(waiters) - 1, WAITERS_SEEN_MAX))
            *_, (_, reason) = verdicts(limit, holders.values(), [*ahead, turn.run])
            held[reason or PoolReason.BEHIND_EARLIER_RUN] += 1
    run_until(NEVER - 1)
    return ReplayedRuns(started, held)
