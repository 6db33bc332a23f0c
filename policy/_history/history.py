"""Past tasks and runs as one value, whatever they were read from."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import pairwise
from typing import NamedTuple

from attrs import evolve, field, frozen

from .._config import Config
from .._names import repository_problem
from .._pools import Run
from .._time import require_zone, since_epoch

NAMED_MAX = 1000


@frozen(kw_only=True)
class TaskSpan:
    """One stretch of a task in flight. A time is None if it has not come yet, or is not known.

    Attributes:
        task: The task's name. A task that was reopened has several spans.
        repository: `owner/name`. Without it, only the global limits apply.
        admitted_at: When it began to wait for its start.
        started_at: When it began to count as in flight.
        integration_at: When it entered integration.
        closed_at: When it stopped counting.
        gated: False if it started with no capacity check. `replay` never holds such a task back.
    """

    task: str
    repository: str | None = None
    admitted_at: datetime | None = None
    started_at: datetime | None = None
    integration_at: datetime | None = None
    closed_at: datetime | None = None
    gated: bool = True


@frozen(kw_only=True)
class RunSpan:
    """One run in a pool.

    Attributes:
        run: Its pool, repository, lane and weight.
        arrived_at: When it joined the queue.
        started_at: When it got its slots, or None if it has not.
        ended_at: When it gave them back or left the queue, or None if it has not.
    """

    run: Run
    arrived_at: datetime
    started_at: datetime | None = None
    ended_at: datetime | None = None


@frozen
class Unusable:
    """A row of a source that was left out.

    Attributes:
        name: Which task, run, merge or pull request.
        cause: Why, in words.
    """

    name: str
    cause: str


class Landing(NamedTuple):
    """Commits that reached a branch together, at a time in seconds since 1970, and whether a task stands for them."""

    at: int
    commits: int
    seen: bool


def unseen_spots(landings: Iterable[Landing]) -> list[str]:
    if not (count := sum(each.commits for each in landings if not each.seen)):
        return []
    came = "1 commit came" if count == 1 else f"{count:,} commits came"
    return [f"{came} by squash, rebase or direct push. That work is unseen."]


@frozen(kw_only=True)
class History:
    """Past tasks and runs, for `advise` and `replay`.

    Read one with `wipgate.adapters.history`, or build one from your own records with `History.of`.

    Attributes:
        source: Where it was read from, in words.
        until: When it was read.
        tasks: The usable spans of tasks.
        runs: The usable spans of runs.
        configs: Each configuration with the time from which it was in force, oldest first.
        sees_integration: Whether the source tells integration from development.
        blind_spots: What the source cannot see, in sentences.
        unusable: The rows that were left out.
    """

    source: str
    until: datetime
    tasks: tuple[TaskSpan, ...]
    runs: tuple[RunSpan, ...]
    configs: tuple[tuple[datetime, Config], ...]
    sees_integration: bool
    blind_spots: tuple[str, ...]
    unusable: tuple[Unusable, ...]
    _landings: tuple[Landing, ...] = field(default=(), repr=False)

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
        """Build a history from spans. The arguments become the attributes of the same names.

        A span that cannot be true raises nothing: it is moved to `unusable`, with the cause. That covers times with
        no zone, out of order or after `until`, a missing start, and an invalid repository or weight.

        Raises:
            ValueError: `until`, or a time in `configs`, has no time zone.

        Example:
            >>> from datetime import UTC, datetime, timedelta
            >>> now = datetime.now(UTC)
            >>> span = TaskSpan(task="t-1", started_at=now - timedelta(hours=5), closed_at=now)
            >>> history = History.of([span], until=now)
        """
        require_zone(until)
        refused = list(unusable)

        def usable(name: str, problem: str | None) -> bool:
            if problem:
                refused.append(Unusable(name, problem))
            return not problem

        return cls(
            source=source,
            until=until,
            tasks=tuple(each for each in tasks if usable(each.task, _task_problem(each, until))),
            runs=tuple(each for each in runs if usable(each.run.id, _run_problem(each, until))),
            configs=tuple((require_zone(since), config) for since, config in configs),
            sees_integration=sees_integration,
            blind_spots=tuple(blind_spots),
            unusable=tuple(refused),
        )

    def since(self, time: datetime) -> "History":
        """Keep only the tasks and runs that began at `time` or later.

        Raises:
            ValueError: `time` has no time zone.
        """
        first = since_epoch(require_zone(time))
        tasks = (each for each in self.tasks if since_epoch(each.started_at or each.admitted_at or time) >= first)
        runs = (each for each in self.runs if since_epoch(each.arrived_at) >= first)
        part = evolve(self, tasks=tuple(tasks), runs=tuple(runs))
        return with_landings(part, (each for each in self._landings if each.at >= first.total_seconds()))


def landings_of(history: History) -> tuple[Landing, ...]:
    return history._landings


def with_landings(history: History, landings: Iterable[Landing]) -> History:
    """The blind spot that counts the unseen commits follows them."""
    kept, outdated = tuple(landings), unseen_spots(landings_of(history))
    spots = (spot for spot in history.blind_spots if spot not in outdated)
    return evolve(history, landings=kept, blind_spots=(*spots, *unseen_spots(kept)))


@frozen(kw_only=True)
class Basis:
    """The history that an `Advice` or a `Replay` was made from.

    Attributes:
        source: Where it was read from, in words.
        since: Its earliest time, or None if it is empty.
        until: When it was read.
        tasks: How many spans of tasks were used.
        runs: How many runs were used.
        sees_admissions: Whether any task's admission is known. A task with none counts from its recorded start.
        blind_spots: What the source cannot see.
        unusable_total: How many rows were left out.
        unusable: The first 1,000 of those.
    """

    source: str
    since: datetime | None
    until: datetime
    tasks: int
    runs: int
    sees_admissions: bool
    blind_spots: tuple[str, ...]
    unusable_total: int
    unusable: tuple[Unusable, ...]


def last_in_force(history: History) -> Config | None:
    """None if the source does not tell."""
    return history.configs[-1][1] if history.configs else None


def basis_of(history: History) -> Basis:
    firsts = [time for each in history.tasks if (time := each.admitted_at or each.started_at)]
    return Basis(
        source=history.source,
        since=min([*firsts, *(each.arrived_at for each in history.runs)], key=since_epoch, default=None),
        until=history.until,
        tasks=len(history.tasks),
        runs=len(history.runs),
        sees_admissions=any(each.admitted_at for each in history.tasks),
        blind_spots=history.blind_spots,
        unusable_total=len(history.unusable),
        unusable=history.unusable[:NAMED_MAX],
    )


def _task_problem(span: TaskSpan, until: datetime) -> str | None:
    if span.repository is not None and (problem := repository_problem(span.repository)):
        return f"its repository {problem}"
    if span.started_at is None and (span.integration_at or not span.admitted_at):
        return "its start is not known"
    return _order_problem([span.admitted_at, span.started_at, span.integration_at, span.closed_at], until)


def _run_problem(span: RunSpan, until: datetime) -> str | None:
    if type(span.run.weight) is not int or span.run.weight < 1:
        return "its weight is not a whole number of 1 or more"
    return _order_problem([span.arrived_at, span.started_at, span.ended_at], until)


def _order_problem(times: Sequence[datetime | None], until: datetime) -> str | None:
    known = [time for time in times if time is not None]
    if any(time.utcoffset() is None for time in known):
        return "one of its times has no zone"
    instants = list(map(since_epoch, known))
    if any(later < earlier for earlier, later in pairwise(instants)):
        return "its times are out of order"
    return "one of its times lies in the future" if instants[-1] > since_epoch(until) else None
