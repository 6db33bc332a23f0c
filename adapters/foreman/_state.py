"""From the foreman's parsed state to the records that the core counts."""

import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any, TypeVar

from returns.result import Result, Success

from wipgate.policy import AssignmentRecord, DispatchRecord, ProgressRecord, Refusal, Snapshot, TaskRecords
from wipgate.policy._config import child_path
from wipgate.policy._names import repository_problem
from wipgate.policy._refusal import refuse, shown
from wipgate.policy._time import parse_instant

T = TypeVar("T")

STATE_VERSION = 11
RECOVERY_VERSION = 20
PROGRESS_VERSION = 2

_WORDS = {dict: "a mapping", list: "a list", str: "text", int: "a whole number", bool: "true or false"}


class Damaged(Exception):
    """A fact that the count needs is not where, or what, it must be. The message starts with its place."""


def snapshot_from_state(
    state: Mapping[str, Any],
    supervision: Mapping[str, Any] | None = None,
    *,
    repositories: Mapping[str, str | None] | None = None,
) -> Result[Snapshot, Refusal]:
    """Find the tasks in flight in a foreman's state that you have parsed yourself. No file is read.

    Args:
        state: The JSON of the state file.
        supervision: The JSON of the supervision file, if there is one. Its active members count as in flight.
        repositories: Each task's repository, as `owner/name`. Without a valid name, the repository is unknown.

    Returns:
        The snapshot, or the refusal `foreman_state_damaged`, which names the place of the fault.
    """
    try:
        return Success(Snapshot.from_records(task_records(state, enrolled_tasks(supervision), repositories or {})))
    except Damaged as error:
        return refuse("foreman_state_damaged", str(error))


def enrolled_tasks(supervision: object) -> set[str]:
    if supervision is None:
        return set()
    enrolled = set()
    for index, member in enumerate(_field(supervision, "members", list, "")):
        place = f"members[{index}]"
        if _field(member, "active", bool, place):
            enrolled.add(_field(_field(member, "assignment", dict, place), "task", str, f"{place}.assignment"))
    return enrolled


def task_records(state: object, enrolled: set[str], repositories: Mapping[str, str | None]) -> Iterator[TaskRecords]:
    recovery = _field(state, "recovery", dict, "")
    _warn_if_newer(state, "state", STATE_VERSION)
    _warn_if_newer(recovery, "recovery", RECOVERY_VERSION)
    assignments = _assignments(_field(state, "assignments", list, ""))
    dispatches = _dispatches(_field(recovery, "dispatches", list, "recovery"))
    closures = _closures(_field(recovery, "events", list, "recovery"))
    progress = _progress(_field(recovery, "tasks", dict, "recovery"))
    valid = {name for name in set(repositories.values()) if repository_problem(name) is None}
    for task in enrolled.union(assignments, dispatches, progress):
        repository = repositories.get(task)
        yield TaskRecords(
            task,
            repository=repository if repository in valid else None,
            assignments=assignments.get(task, ()),
            dispatches=dispatches.get(task, ()),
            closures=closures.get(task, ()),
            progress=progress.get(task),
            enrolled=task in enrolled,
        )


def named_tasks(state: dict[str, Any]) -> set[str]:
    """The registered and the closed tasks of a state that `task_records` has read. Some may never have started."""
    return {*state["recovery"]["tasks"], *_closures(state["recovery"]["events"])}


# The next three loops see every row of a large file, so they check inline and leave the wording to `_fault`.


def _assignments(rows: list[Any]) -> dict[str, list[AssignmentRecord]]:
    by_task = defaultdict(list)
    for row in rows:
        try:
            if (task := row["task"]) is None:
                continue
            role, status, fix_round = row["role"], row["status"], row.get("fix_round")
            if not (type(task) is type(role) is type(status) is str and (fix_round is None or type(fix_round) is int)):
                raise TypeError
        except (KeyError, TypeError):
            raise _fault(rows, row, "assignments", "task", "role", "status") from None
        by_task[task].append(AssignmentRecord(role, status, fix_round=fix_round or 0, at=parse_instant(row.get("at"))))
    return by_task


def _dispatches(rows: list[Any]) -> dict[str, list[DispatchRecord]]:
    by_task = defaultdict(list)
    for row in rows:
        try:
            id, task, role, status, fix_round = row["id"], row["task"], row["role"], row["status"], row.get("fix_round")
            texts = type(id) is type(task) is type(role) is type(status) is str
            if not (texts and (fix_round is None or type(fix_round) is int)):
                raise TypeError
        except (KeyError, TypeError):
            raise _fault(rows, row, "recovery.dispatches", "id", "task", "role", "status") from None
        by_task[task].append(DispatchRecord(id, role, status, fix_round=fix_round or 0))
    return by_task


def _closures(rows: list[Any]) -> dict[str, list[datetime | None]]:
    by_task = defaultdict(list)
    for row in rows:
        try:
            if row["kind"] != "task_closed":
                continue
            if type(task := row["task"]) is not str:
                raise TypeError
        except (KeyError, TypeError):
            raise _fault(rows, row, "recovery.events", "kind", "task") from None
        by_task[task].append(parse_instant(row.get("at")))
    return by_task


def _progress(tasks: dict[str, Any]) -> dict[str, ProgressRecord]:
    by_task = {}
    for task, entry in tasks.items():
        try:
            if (progression := _optional(entry, "progression", dict, "")) is None:
                continue
            if progression.get("schema_version") == PROGRESS_VERSION:
                by_task[task] = _read_progression(progression)
        except Damaged as error:
            raise Damaged(f"{child_path('recovery.tasks', task)}: {error}") from None
    return by_task


def _read_progression(progression: dict[str, Any]) -> ProgressRecord:
    jobs = _optional(progression, "jobs", dict, "progression") or {}
    ids = [_field(jobs, role, str, "progression.jobs") for role, id in jobs.items() if id is not None]
    pending = _optional(progression, "pending", dict, "progression")
    if pending and (job := _optional(pending, "job", dict, "progression.pending")):
        ids.append(_field(job, "id", str, "progression.pending.job"))
    phase = _field(progression, "phase", str, "progression")
    return ProgressRecord(phase, round=_optional(progression, "round", int, "progression") or 0, jobs=ids)


def _fault(rows: list[Any], row: object, path: str, *texts: str) -> Damaged:
    place = child_path(path, next(index for index, other in enumerate(rows) if other is row))
    try:
        for key in texts:
            _field(row, key, str, place)
        _optional(row, "fix_round", int, place)
    except Damaged as error:
        return error
    return Damaged(f"{place}: cannot be read")


def _optional(mapping: object, key: str, kind: type[T], place: str) -> T | None:
    if not isinstance(mapping, dict):
        raise Damaged(f"{place}{': ' if place else ''}must be a mapping, not {shown(mapping)}")
    value = mapping.get(key)
    if value is None or type(value) is kind or (kind is dict and isinstance(value, kind)):
        return value
    raise Damaged(f"{child_path(place, key)}: must be {_WORDS[kind]}, not {shown(value)}")


def _field(mapping: object, key: str, kind: type[T], place: str) -> T:
    if (value := _optional(mapping, key, kind, place)) is None:
        raise Damaged(f"{child_path(place, key)}: is missing")
    return value


def _warn_if_newer(section: object, name: str, known: int) -> None:
    version = _optional(section, "schema_version", int, "" if name == "state" else name)
    if version is not None and version > known:
        warnings.warn(
            f"The foreman's {name} schema is {version}, and wipgate knows {known}. Facts added since are not counted.",
            stacklevel=2,
        )
