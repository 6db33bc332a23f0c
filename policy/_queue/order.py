"""The order of the queue: finish first, then priority, then a fair share for each repository."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from datetime import timedelta
from itertools import chain
from typing import NamedTuple

from attrs import evolve

from .._capacity import Snapshot
from .._tasks import Phase, Task, awaited, open_roles, reachable, standing, started_at
from .._time import FOR_EVER, instant

# Times are whole microseconds, so that a store can index them. Its indexes spell out `NEW`.
NEVER_STARTED = -(2**62)

_STAGES = {Phase.RELEASE: 1, Phase.VERIFY: 2, Phase.IMPLEMENT: 3}
NEW = 4


class Entry(NamedTuple):
    """A task that has a job to start, by its own record. Entries of one repository sort in the order of the queue.

    `stage` is lower for a later phase, and `NEW` for a task that is not in flight. `urgency` is its priority, negated.
    """

    stage: int
    urgency: int
    since: int
    arrival: int
    task: str
    repository: str


class Share(NamedTuple):
    """What a repository has had. The less, the sooner its turn."""

    in_flight: int
    last_start: int


class Demand(NamedTuple):
    """Who waits for whom among the open tasks. It may leave out whatever raises no task's priority.

    `asked` has, for each task that others come after, their highest priority. `after` has what it comes after itself.
    """

    asked: Mapping[str, int]
    after: Mapping[str, Sequence[str]]


def entry_of(task: Task) -> Entry | None:
    if not task.admissions or not open_roles(task):
        return None
    place = (task.arrival, task.name, str(task.repository))
    if standing(task):
        return Entry(_STAGES[task.stage], 0, instant(started_at(task) or task.admissions[0].at), *place)
    return Entry(NEW, -task.priority, instant(task.admissions[0].at), *place)


def held_until(task: Task) -> int:
    return max((instant(hold.until) if hold.until else FOR_EVER for hold in task.holds), default=0)


def last_starts(tasks: Iterable[Task]) -> dict[str, int]:
    """By repository, when a task last got its first work. A job that was then not sent has had its turn too."""
    found: dict[str, int] = {}
    for life in (life for task in tasks for life in task.lives):
        if life.repository is not None:
            times = [job.at for job in life.dispatches[:1]] + [work.at for work in life.work[:1]]
            times += filter(None, [life.landing.review_since])
            began = instant(min(times)) if times else NEVER_STARTED
            found[life.repository] = max(began, found.get(life.repository, began))
    return found


def after_start(task: Task, last_start: int) -> Task:
    """So that its start is dated later than that one, even if the clock has stood still or stepped back."""
    if task.last_at is None or instant(task.last_at) >= last_start:
        return task
    return evolve(task, last_at=task.last_at + timedelta(microseconds=last_start - instant(task.last_at)))


def demand_of(tasks: Iterable[Task]) -> Demand:
    waiting = sorted(filter(awaited, tasks), key=lambda task: task.priority)
    asked = {name: task.priority for task in waiting for name in awaited(task)}
    return Demand(asked, {task.name: awaited(task) for task in waiting})


def inherited(demand: Demand) -> dict[str, int]:
    """For each task, the highest priority among the open tasks that come after it, however indirectly."""
    found: dict[str, int] = {}

    def unranked(name: str) -> list[str]:
        return [each for each in demand.after.get(name, ()) if each not in found]

    for name, priority in sorted(demand.asked.items(), key=lambda pair: -pair[1]):
        if name not in found:
            found |= dict.fromkeys([name, *reachable(name, unranked)], priority)
    return found


def hurried(entry: Entry, priorities: Mapping[str, int]) -> Entry:
    """A new task has the priority that it inherits, if that is higher than its own."""
    if entry.stage < NEW or entry.task not in priorities:
        return entry
    return entry._replace(urgency=min(entry.urgency, -priorities[entry.task]))


def share_of(repository: str, snapshot: Snapshot, last_start: int) -> Share:
    return Share(snapshot._tally(repository).counts.in_flight, last_start)


def in_order(
    tasks: Collection[Task],
    snapshot: Snapshot,
    starts: Mapping[str, int],
    goes: Callable[[Entry], bool] = lambda _: False,
) -> Iterator[Entry]:
    """The whole queue, from all open tasks and each repository's last start."""
    priorities = inherited(demand_of(tasks))
    entries = sorted(hurried(entry, priorities) for task in tasks if (entry := entry_of(task)))
    lines = defaultdict(list)
    for entry in entries:
        if entry.stage == NEW:
            lines[entry.repository].append(entry)
    shares = {name: share_of(name, snapshot, starts.get(name, NEVER_STARTED)) for name in lines}
    return chain((entry for entry in entries if entry.stage < NEW), fairly(map(iter, lines.values()), shares, goes))


def fairly(
    lines: Iterable[Iterator[Entry]], shares: Mapping[str, Share], goes: Callable[[Entry], bool] = lambda _: False
) -> Iterator[Entry]:
    """Merge the new tasks. Each line is of one repository and in order, and is read no further than needed.

    `goes` is asked of each entry once the next is wanted. If it has gone, its repository has had one more turn.
    """
    shares, turn = dict(shares), FOR_EVER
    heads: list[tuple[int, Share, Entry, int, Iterator[Entry]]] = []

    def advance(number: int, line: Iterator[Entry]) -> None:
        if (entry := next(line, None)) is not None:
            heapq.heappush(heads, (entry.urgency, shares[entry.repository], entry, number, line))

    for numbered in enumerate(lines):
        advance(*numbered)
    while heads:
        _, share, entry, number, line = heapq.heappop(heads)
        yield entry
        if goes(entry):
            turn += 1
            shares[entry.repository] = Share(share.in_flight + 1, turn)
        advance(number, line)
