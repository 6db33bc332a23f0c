"""The tasks in flight at one moment, counted once, so that a decision only looks things up."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from itertools import islice
from typing import Any

from attrs import evolve, field, frozen

from .._names import no_task_name, require_repository
from .._wire import wire_list
from .accounting import Standing, TaskRecords, standing

NAMES_SHOWN = 3
NAME_JSON_BYTES_MAX = 1024


@frozen
class Counts:
    """How many tasks are in flight, and how many of those are in integration."""

    in_flight: int
    integration: int


@frozen
class Tally:
    """The counts of one scope, and the first names behind each."""

    counts: Counts
    first_in_flight: tuple[str, ...]
    first_in_integration: tuple[str, ...]


NOBODY = Tally(Counts(0, 0), (), ())


@frozen
class Snapshot:
    """The tasks in flight at one moment. Build one with `of` or `from_records`.

    Example:
        >>> from wipgate.policy import Snapshot
        >>> snapshot = Snapshot.of([("t-1", "acme/api", True)]).with_started("t-2", repository="acme/web")
        >>> "t-2" in snapshot, snapshot.counts()
        (True, Counts(in_flight=2, integration=1))
    """

    _tasks: Mapping[str, tuple[str | None, bool]] = field(hash=False)
    _overall: Tally = field(eq=False, repr=False)
    _by_repository: Mapping[str | None, Tally] = field(eq=False, repr=False)

    @classmethod
    def of(cls, in_flight: Iterable[tuple[str, str | None, bool]] = ()) -> "Snapshot":
        """Count tasks that you know to be in flight.

        Args:
            in_flight: A (task, repository, in integration) triple for each. None is a repository that is not known.

        Raises:
            ValueError: A task's name is not text, or a repository is not owner/name.
        """
        tasks: dict[str, tuple[str | None, bool]] = {}
        spellings: dict[str | None, str | None] = {None: None}
        for task, written, integration in in_flight:
            if not isinstance(task, str):
                raise no_task_name(task)
            if written is not None and written not in spellings:
                spellings[written] = require_repository(written)
            repository = spellings[written]
            if task in tasks:
                other, also_integration = tasks[task]
                tasks[task] = (repository if repository == other else None, bool(integration) or also_integration)
            else:
                tasks[task] = (repository, bool(integration))

        names: dict[str | None, list[str]] = defaultdict(list)
        for task, (repository, _) in tasks.items():
            names[repository].append(task)
        by_repository = {
            repository: _count(group, [task for task in group if tasks[task][1]]) for repository, group in names.items()
        }
        return cls(tasks, _sum(by_repository.values()), by_repository)

    @classmethod
    def from_records(cls, tasks: Iterable[TaskRecords]) -> "Snapshot":
        """Work out who is in flight from each task's full records. Finished tasks may be among them."""
        return cls.of(
            (records.task, records.repository, found is Standing.INTEGRATION)
            for records in tasks
            if (found := standing(records))
        )

    def with_started(self, task: str, *, repository: str) -> "Snapshot":
        """A new snapshot with one more task in flight, to judge the next one of a batch."""
        if not isinstance(task, str):
            raise no_task_name(task)
        repository = require_repository(repository)
        if task in self._tasks:
            return self
        added = _count([task], [])
        return Snapshot(
            {**self._tasks, task: (repository, False)},
            _sum([self._overall, added]),
            {**self._by_repository, repository: _sum([self._tally(repository), added])},
        )

    def counts(self, repository: str | None = None) -> Counts:
        """The counts of one repository, or of all. A name that is not owner/name raises `ValueError`."""
        return (self._overall if repository is None else self._tally(require_repository(repository))).counts

    def __contains__(self, task: object) -> bool:
        return task in self._tasks

    def _write(self) -> list[Any]:
        return [[task, *facts] for task, facts in sorted(self._tasks.items())]

    @classmethod
    def _read(cls, wire: Any) -> "Snapshot":
        return cls.of(map(_triple, wire_list(wire)))

    def _tally(self, repository: str | None) -> Tally:
        return self._by_repository.get(repository, NOBODY)


def counted(
    counts: Iterable[tuple[str | None, int, int]],
    members: Mapping[str, tuple[str | None, bool]],
    first: Snapshot | None = None,
) -> Snapshot:
    """A snapshot from each repository's counts, for decisions about a few tasks.

    `members` has those of them that are in flight, and `first` the first tasks by name of each scope that is full.
    """
    by_repository, in_flight, integration = {}, 0, 0
    for repository, here, late in counts:
        by_repository[repository] = Tally(Counts(here, late), (), ())
        in_flight, integration = in_flight + here, integration + late
    if first is None:
        return Snapshot(members, Tally(Counts(in_flight, integration), (), ()), by_repository)
    for repository in first._by_repository.keys() & by_repository.keys():
        by_repository[repository] = evolve(first._tally(repository), counts=by_repository[repository].counts)
    return Snapshot(members, evolve(first._overall, counts=Counts(in_flight, integration)), by_repository)


def _triple(wire: object) -> tuple[str, str | None, bool]:
    match wire:
        case [str(task), str() | None as repository, bool(integration)]:
            return task, repository, integration
    raise ValueError("expected each task as [name, repository or null, in integration]")


def can_be_shown(name: str) -> bool:
    # No character takes more than 12 bytes, so a short name need not be encoded.
    return 12 * len(name) + 2 <= NAME_JSON_BYTES_MAX or len(json.dumps(name)) <= NAME_JSON_BYTES_MAX


def _first(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(islice(filter(can_be_shown, sorted(names)), NAMES_SHOWN))


def _count(in_flight: Collection[str], integration: Collection[str]) -> Tally:
    return Tally(Counts(len(in_flight), len(integration)), _first(in_flight), _first(integration))


def _sum(tallies: Collection[Tally]) -> Tally:
    return Tally(
        Counts(sum(tally.counts.in_flight for tally in tallies), sum(tally.counts.integration for tally in tallies)),
        _first(name for tally in tallies for name in tally.first_in_flight),
        _first(name for tally in tallies for name in tally.first_in_integration),
    )
