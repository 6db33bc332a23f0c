"""Which waiters a change concerns. Each waits for some topics, or for any, and each change has some."""

from collections.abc import Collection, Iterable, Iterator
from typing import TypeVar
from zlib import crc32

from .._capacity import CapacityReason
from .._config import Config
from .._update import Update
from .controls import Allowance
from .step import Step
from .summary import standing
from .task import Hold, Task

T = TypeVar("T")

Topics = frozenset[str]

EVERYONE = frozenset({"all"})
# A waiter that names no topics is woken for each.
ANYTHING = Topics()
OTHER = frozenset({"other"})
_ROOM = "room"


def topics_of(update: Update[object]) -> Topics:
    match update:
        case Update(name, Task() as before, Task() as after) if _gives_room(before, after):
            return frozenset({_task(name), _ROOM, _room_in(before.repository)})
        case Update(name, _, Task()) | Update(name, _, Allowance()):
            return frozenset({_task(name)})
        case Update(_, Hold(), _) | Update(_, _, Config()):
            return EVERYONE
    return OTHER


def waits_for(step: Step) -> Topics:
    """What must change before a start that had to wait can get another answer. Its own task is always among that."""
    own = _task(step.task)
    match step.reason:
        case "operator_hold":
            return frozenset({own})
        case CapacityReason.GLOBAL_IN_FLIGHT_LIMIT | CapacityReason.GLOBAL_INTEGRATION_LIMIT:
            return frozenset({own, _ROOM})
        case CapacityReason.REPOSITORY_IN_FLIGHT_LIMIT | CapacityReason.REPOSITORY_INTEGRATION_LIMIT:
            return frozenset({own, _room_in(step._repository)})
    # All its dependencies must land, so it is enough to watch one.
    return (
        frozenset({own, _task(step.dependencies.items[0])})
        if step.dependencies and step.dependencies.items
        else ANYTHING
    )


def to_wake(waiters: Iterable[tuple[T, Collection[str]]], topics: Topics) -> Iterator[T]:
    """`waiters` are in order of arrival. Of those who wait for the same room only the first looks."""
    for_all, left = topics >= EVERYONE, set(topics)
    for waiter, awaited in waiters:
        if for_all or not awaited:
            yield waiter
        elif not left.isdisjoint(awaited):
            yield waiter
            left -= passed_on(awaited)


def passed_on(awaited: Collection[str]) -> Topics:
    """One who no longer waits for these offers their room to the next, since some may be left."""
    return frozenset(topic for topic in awaited if topic.startswith(_ROOM))


def _gives_room(before: Task, after: Task) -> bool:
    return (had := standing(before)) > standing(after) or (bool(had) and before.repository != after.repository)


def _task(name: str) -> str:
    return f"task{_digest(name)}"


def _room_in(repository: str | None) -> str:
    return f"{_ROOM}{_digest(repository or '')}"


def _digest(name: str) -> str:
    """A topic must fit in a file's name. Two that collide cost a waiter a look, or the time until its next."""
    return f"{crc32(name.encode(errors='replace')):08x}"
