"""What the scheduler may ask about the waiting tasks, and the order in which it then goes through them."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache
from itertools import chain
from typing import NamedTuple, Protocol

from attrs import evolve

from .._capacity import decide_capacity
from .._readiness import Case, Facts
from .._tasks import Admission, Task
from .._time import parse_instant
from .order import (
    NEVER_STARTED,
    NEW,
    Demand,
    Entry,
    demand_of,
    entry_of,
    fairly,
    hurried,
    inherited,
    last_starts,
    share_of,
)
from .selection import Selection, can_go, is_wanted, jobs_of, takes_new_tasks


class Candidate(NamedTuple):
    """If it is `probed`, `facts` have its files and checkout. They are `in_sight` unless another host has some."""

    task: Task
    facts: Facts
    probed: bool = True
    in_sight: bool = True

    def jobs(self, selection: Selection) -> list[Case]:
        return jobs_of(self.task, self.facts, selection, probed=self.probed)

    def jobs_at_best(self, selection: Selection) -> list[Case]:
        """If its files and checkout prove to be in order. Unless one of these can go, they need no reading."""
        return jobs_of(evolve(self.task, obstacle=None), self.facts, selection, probed=False)


class Index(Protocol):
    """The entries of the queue, in their order. It may leave out those that the caller's selection does not have."""

    def started(self) -> Iterable[Entry]: ...

    def heads(self) -> Iterable[Entry]:
        """Each repository's first new task."""

    def behind(self, head: Entry) -> Iterable[Entry]: ...

    def named(self, names: Collection[str]) -> Iterable[Entry]:
        """The new tasks among these, in any order."""


class Backlog(Protocol):
    """The waiting tasks at one moment. They may be very many, so the scheduler asks only for those it gets to."""

    def index(self, *, narrow: bool) -> Index:
        """If `narrow`, it may also leave out any task that cannot start."""

    def demand(self) -> Demand: ...

    def last_starts(self) -> Mapping[str, int]: ...

    def facts(self, repository: str | None = None) -> Facts:
        """Those that all tasks share, or all of that repository."""

    def candidate(self, name: str) -> Candidate: ...


class Listed:
    """A backlog of tasks that are all at hand. It is its own index, and leaves nothing out."""

    def __init__(self, tasks: Iterable[Task], facts: Facts) -> None:
        self.tasks = {task.name: task for task in tasks}
        lanes: dict[tuple[str, str], list[str]] = {}
        for task in self.tasks.values():
            if task.lane is not None and task.name in facts.snapshot:
                lanes.setdefault((str(task.repository), task.lane), []).append(task.name)
        self._facts = evolve(facts, dependencies={**facts.dependencies, **self.tasks}, lanes={**facts.lanes, **lanes})
        self._started: list[Entry] = []
        self._lines: dict[str, list[Entry]] = {}
        for entry in sorted(filter(None, map(entry_of, self.tasks.values()))):
            (self._started if entry.stage < NEW else self._lines.setdefault(entry.repository, [])).append(entry)

    def index(self, *, narrow: bool) -> Index:
        return self

    def demand(self) -> Demand:
        return demand_of(self.tasks.values())

    def last_starts(self) -> Mapping[str, int]:
        return last_starts(self.tasks.values())

    def facts(self, repository: str | None = None) -> Facts:
        return self._facts

    def candidate(self, name: str) -> Candidate:
        return Candidate(self.tasks[name], self._facts)

    def started(self) -> Iterable[Entry]:
        return self._started

    def heads(self) -> Iterable[Entry]:
        return [line[0] for line in self._lines.values()]

    def behind(self, head: Entry) -> Iterable[Entry]:
        return self._lines[head.repository][1:]

    def named(self, names: Collection[str]) -> Iterable[Entry]:
        return [entry for line in self._lines.values() for entry in line if entry.task in names]


def in_turn(backlog: Backlog, selection: Selection, *, narrow: bool) -> Iterator[Candidate]:
    """In the queue's order. If `narrow`, most of those that cannot start are left out unread."""
    index, seen = backlog.index(narrow=narrow), set[str]()
    for entry in chain(index.started(), _new(backlog, index, selection, narrow=narrow)):
        if entry.task not in seen and is_wanted(entry.repository, selection):
            seen.add(entry.task)
            yield backlog.candidate(entry.task)


def _new(backlog: Backlog, index: Index, selection: Selection, *, narrow: bool) -> Iterator[Entry]:
    """A task that is hurried or has a capacity exception is out of line, and so comes twice."""
    if not takes_new_tasks(selection):
        return
    if not (heads := [head for head in index.heads() if is_wanted(head.repository, selection)]):
        return
    facts, starts = backlog.facts(), backlog.last_starts()
    shares = {name: share_of(name, facts.snapshot, starts.get(name, NEVER_STARTED)) for *_, name in heads}

    @cache
    def is_shut(repository: str) -> bool:
        return narrow and is_full(repository, facts)

    def line(head: Entry) -> Iterator[Entry]:
        yield head
        name = head.repository
        if not narrow or (not is_shut(name) and has_room_for_new(name, backlog.facts(name), selection)):
            yield from index.behind(head)

    exceptions, priorities = excepted(facts), inherited(backlog.demand())
    out_of_line = (each for each in index.named(exceptions | priorities.keys()) if each.repository in shares)
    for entry in fairly([*map(line, heads), *(iter([hurried(each, priorities)]) for each in out_of_line)], shares):
        if entry.task in exceptions or not is_shut(entry.repository):
            yield entry


def is_full(repository: str, facts: Facts) -> bool:
    """Whether capacity alone keeps out its new tasks, but for those with an exception. That is far quicker to tell."""
    limits = facts.config.backpressure if facts.config else None
    return not decide_capacity(facts.snapshot, limits, task="", repository=repository, now=facts.now)


def has_room_for_new(repository: str, facts: Facts, selection: Selection) -> bool:
    """If not, none of its new tasks need be looked at, but for those with a capacity exception."""
    nameless = Task("", repository=repository, admissions=(Admission(1, facts.now, 0),))
    unbound = evolve(facts, executors={}, generation=None)
    return any(map(can_go, jobs_of(nameless, unbound, evolve(selection, executor=None), probed=False)))


def excepted(facts: Facts) -> set[str]:
    """The tasks whose capacity exception is active."""
    declared = facts.config.backpressure.exceptions if facts.config and facts.config.backpressure else {}
    ends = [(task, parse_instant(each.until)) for task, each in declared.items()]
    ends += [(task, each.until) for task, each in facts.allowances.items()]
    return {task for task, until in ends if until and facts.now < until}
