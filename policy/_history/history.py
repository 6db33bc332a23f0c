"""History as one neutral value, whatever it was read from."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import pairwise
from typing import TypeVar

from attrs import evolve, frozen

from .._config import Config
from .._names import repository_problem
from .._pools import Run
from .._time import require_zone, since_epoch

NAMED_MAX = 1000


@frozen(kw_only=True)
class TaskSpan:
    """One life of a task. None has not happened yet, or is not known. A task that was not `gated` passed no gate."""

    task: str
    repository: str | None = None
    admitted_at: datetime | None = None
    started_at: datetime | None = None
    integration_at: datetime | None = None
    closed_at: datetime | None = None
    gated: bool = True


@frozen(kw_only=True)
class RunSpan:
    """One that ended and never started left its queue."""

    run: Run
    arrived_at: datetime
    started_at: datetime | None = None
    ended_at: datetime | None = None


@frozen
class Unusable:
    name: str
    cause: str


@frozen(kw_only=True)
class History:
    """Build one with `History.of`. `configs` has each configuration with the time from which it was in force."""

    source: str
    until: datetime
    tasks: tuple[TaskSpan, ...]
    runs: tuple[RunSpan, ...]
    configs: tuple[tuple[datetime, Config], ...]
    sees_integration: bool
    blind_spots: tuple[str, ...]
    unusable: tuple[Unusable, ...]

    @classmethod
    def of(
        cls,
        tasks: Iterable[TaskSpan] = (),
        runs: Iterable[RunSpan] = (),
        *,
        until: datetime,
        source: str = "your own records",
        configs: Iterable[tuple[datetime, Config]] = (),
        sees_integration: bool = True,
        blind_spots: Iterable[str] = (),
        unusable: Iterable[Unusable] = (),
    ) -> "History":
        """A row whose times cannot be true joins the `unusable`. `until` is when the source was read."""
        require_zone(until)
        refused = list(unusable)
        usable_tasks = _sift(((each, each.task, _task_problem(each, until)) for each in tasks), refused)
        usable_runs = _sift(((each, each.run.id, _run_problem(each, until)) for each in runs), refused)
        return cls(
            source=source,
            until=until,
            tasks=usable_tasks,
            runs=usable_runs,
            configs=tuple((require_zone(since), config) for since, config in configs),
            sees_integration=sees_integration,
            blind_spots=tuple(blind_spots),
            unusable=tuple(refused),
        )

    def since(self, time: datetime) -> "History":
        """Only what began at that time or later."""
        first = since_epoch(require_zone(time))
        return evolve(
            self,
            tasks=tuple(
                each for each in self.tasks if since_epoch(each.started_at or each.admitted_at or time) >= first
            ),
            runs=tuple(each for each in self.runs if since_epoch(each.arrived_at) >= first),
        )


@frozen(kw_only=True)
class Basis:
    """What a result rests on. `unusable` names the first of `unusable_total` rows."""

    source: str
    since: datetime | None
    until: datetime
    tasks: int
    runs: int
    blind_spots: tuple[str, ...]
    unusable_total: int
    unusable: tuple[Unusable, ...]


def basis_of(history: History) -> Basis:
    firsts = [time for each in history.tasks if (time := each.admitted_at or each.started_at)]
    return Basis(
        source=history.source,
        since=min([*firsts, *(each.arrived_at for each in history.runs)], key=since_epoch, default=None),
        until=history.until,
        tasks=len(history.tasks),
        runs=len(history.runs),
        blind_spots=history.blind_spots,
        unusable_total=len(history.unusable),
        unusable=history.unusable[:NAMED_MAX],
    )


S = TypeVar("S")


def _sift(rows: Iterable[tuple[S, str, str | None]], refused: list[Unusable]) -> tuple[S, ...]:
    usable = []
    for row, name, problem in rows:
        if problem is None:
            usable.append(row)
        else:
            refused.append(Unusable(name, problem))
    return tuple(usable)


def _task_problem(span: TaskSpan, until: datetime) -> str | None:
    if span.repository is not None and (problem := repository_problem(span.repository)):
        return f"its repository {problem}"
    if span.started_at is None and (span.integration_at or not span.admitted_at):
        return "its start is not known"
    return _order_problem([span.admitted_at, span.started_at, span.integration_at, span.closed_at], until)


def _run_problem(span: RunSpan, until: datetime) -> str | None:
    if type(span.run.weight) is not int or span.run.weight < 1:
        return "its weight is no whole number from 1"
    return _order_problem([span.arrived_at, span.started_at, span.ended_at], until)


def _order_problem(times: Sequence[datetime | None], until: datetime) -> str | None:
    known = [time for time in times if time is not None]
    if any(time.utcoffset() is None for time in known):
        return "a time of it has no zone"
    instants = list(map(since_epoch, known))
    if any(later < earlier for earlier, later in pairwise(instants)):
        return "its times are out of order"
    return "a time of it lies in the future" if instants[-1] > since_epoch(until) else None
