"""What taking a job, or ending one, leaves to be saved."""

from collections.abc import Iterator, Mapping, Sequence

from attrs import frozen

from .._readiness import Breaker, Facts, Reading
from .._tasks import Task
from .._update import Update


@frozen(unsafe_hash=False)
class Changes:
    """What to save, all at once, before you take or end another job.

    Attributes:
        tasks: The tasks that have changed, by name. The job's own comes first.
        breakers: All the breakers, for your next `Facts`.
        quota: All the readings of quota, likewise.
    """

    tasks: Mapping[str, Task]
    breakers: Mapping[str, Breaker]
    quota: Sequence[Reading]


def with_breaker(facts: Facts, kind: str, breaker: Breaker | None) -> dict[str, Breaker]:
    return {name: each for name, each in {**facts.breakers, kind: breaker}.items() if each}


def updates_of(changes: Changes, tasks: Mapping[str, Task], facts: Facts) -> Iterator[Update[object]]:
    """From the `tasks` and `facts` that were given, each cause before its effects."""
    readings = {each.kind: each for each in facts.quota}
    changed = [Update(name, tasks[name], task) for name, task in changes.tasks.items()]
    yield from (Update(each.kind, readings.get(each.kind), each) for each in changes.quota)
    yield from changed[:1]
    for kind in {**facts.breakers, **changes.breakers}:
        yield Update(kind, facts.breakers.get(kind), changes.breakers.get(kind))
    yield from changed[1:]
