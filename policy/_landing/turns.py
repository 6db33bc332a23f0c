"""Whose turn it is, of one repository's requests: to have a conflict repaired, or to be merged."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from .._tasks import LandingStatus, Task, started_at
from .._time import age_seconds, instant
from .case import Case, is_landing
from .recording import same_work

TURN_SECONDS = 24 * 3600
LINE_SECONDS = 3600

_ON_THE_WAY = (LandingStatus.UNKNOWN, LandingStatus.CHECKS_PENDING, LandingStatus.READY_TO_MERGE)


def conflict_turns(waiting: Iterable[Case], going: Iterable[Task], now: datetime) -> dict[str, str]:
    """For each that must wait, the task for which. `going` are those that are not stuck, held or drafts."""
    turns = sorted((instant(turn.at), task.name, turn) for task in going if (turn := task.landing.turn))
    owners: dict[str, str] = {}
    waits: dict[str, str] = {}

    def take(name: str, files: Sequence[str]) -> str | None:
        ahead = next((owners[file] for file in files if owners.get(file, name) != name), None)
        if ahead is None:
            owners.update(dict.fromkeys(files, name))
        return ahead

    for _, name, turn in turns:
        if age_seconds(turn.at, now) < TURN_SECONDS:
            take(name, turn.files)
    for case in sorted(waiting, key=lambda each: (not each.judged.reviews.approvals, _age(each.task))):
        if ahead := take(case.task.name, case.judged.conflicts or ()):
            waits[case.task.name] = ahead
    return waits


def first_in_line(ready: Iterable[Case], going: Iterable[Task], now: datetime) -> str | None:
    """The one that is being tested goes first, then one that needs no further test, and then the oldest."""
    if tested := [task for task in going if _is_being_tested(task, now)]:
        return min(tested, key=_age).name
    first = min(ready, key=lambda case: (case.is_behind, _age(case.task)), default=None)
    return first.task.name if first else None


def _is_being_tested(task: Task, now: datetime) -> bool:
    """Just after the push, the forge may still show the old head."""
    seen, updates = task.landing.seen, task.landing.base_merges
    if seen is None or seen.status not in _ON_THE_WAY or not updates or not is_landing(task, now):
        return False
    last = updates[-1]
    return last.in_line and age_seconds(last.at, now) < LINE_SECONDS and last.old in same_work(task, seen.head or "")


def _age(task: Task) -> tuple[int, int, str]:
    """A forge numbers its requests as they are opened."""
    number, start = task.landing.seen.pull_request if task.landing.seen else None, started_at(task)
    return number or 0, instant(start) if start else 0, task.name
