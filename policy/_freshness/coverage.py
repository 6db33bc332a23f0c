"""How much of the fleet is fresh, in full and as the status shows it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from enum import StrEnum, auto
from statistics import median
from typing import Any

from attrs import frozen

from .._status import AgeBand, CoverageStatus, Laggard
from .._time import age_seconds
from .ledger import Entry, Ledger, Trail, proofs
from .log import FireLog
from .receipt import Job

BANDS = 150
NAMED = 5


class State(StrEnum):
    COVERED = auto()
    STALE = auto()
    # It has no success, or none of a known age.
    UNCOVERED = auto()
    REFUSED = auto()
    EMPTY = auto()


IN_SHARE = frozenset({State.COVERED, State.STALE, State.UNCOVERED})


class KillCriterion(StrEnum):
    UNVERIFIED_PRIMARY = auto()
    SOURCE_NOT_FORGE = auto()
    OVER_BUDGET_TWICE = auto()


@frozen(unsafe_hash=False)
class RepositoryCoverage:
    repository: str
    state: State
    age_seconds: float | None = None
    forge_commit: str | None = None
    last_success: Entry | None = None
    last_failure: Entry | None = None
    refusal: Entry | None = None


@frozen
class Window:
    since: datetime
    until: datetime


@frozen(kw_only=True, unsafe_hash=False)
class Coverage:
    """True only at 100 % of at least one repository, with no kill criterion met. Only a success has an age."""

    runner_revision: str | None
    definition_id: str | None
    definition_version: str | None
    instance_label: str | None
    window: Window
    sla_seconds: float
    listed_now: bool
    covered: int
    counted: int
    share: float | None
    median_age_seconds: float | None
    worst_age_seconds: float | None
    holes: tuple[str, ...]
    kill_criteria: tuple[KillCriterion, ...]
    repositories: tuple[RepositoryCoverage, ...]

    def __bool__(self) -> bool:
        return 0 < self.covered == self.counted and not self.kill_criteria

    def _wrap(self, fields: dict[str, Any]) -> dict[str, Any]:
        return {"schema_version": 1, "ok": bool(self), **fields}


def measure_coverage(
    job: Job, active: Iterable[str] | None, ledger: Ledger, log: FireLog, *, sla_seconds: float, now: datetime
) -> Coverage:
    """`active` is the repositories as listed now. If it is None, the last fire's list holds."""
    window = _window(sla_seconds, now)
    names = sorted(set((log.repositories or ()) if active is None else active))
    repositories = tuple(_repository(name, ledger.trails.get(name), window) for name in names)
    counted = [each for each in repositories if each.state in IN_SHARE]
    covered = sum(each.state is State.COVERED for each in counted)
    ages = [each.age_seconds for each in counted if each.age_seconds is not None]
    last = Entry(log.last_start or {})
    return Coverage(
        runner_revision=last.text("runner_revision"),
        definition_id=job.definition_id,
        definition_version=last.definition_version,
        instance_label=job.label,
        window=window,
        sla_seconds=sla_seconds,
        listed_now=active is not None,
        covered=covered,
        counted=len(counted),
        share=covered / len(counted) if counted else None,
        median_age_seconds=median(ages) if ages else None,
        worst_age_seconds=max(ages, default=None),
        holes=tuple(each.repository for each in repositories if each.state is State.REFUSED),
        kill_criteria=tuple(sorted(set(_kill_criteria(ledger, log, window)))),
        repositories=repositories,
    )


def _window(seconds: float, now: datetime) -> Window:
    try:
        return Window(now - timedelta(seconds=seconds), now)
    except OverflowError:
        return Window(datetime.min.replace(tzinfo=UTC), now)


def _repository(name: str, trail: Trail | None, window: Window) -> RepositoryCoverage:
    if trail is None:
        return RepositoryCoverage(name, State.UNCOVERED)
    success = trail.last_success
    at = success.finished_at if success else None
    age = None if at is None or at > window.until else age_seconds(at, window.until)
    if trail.last.found_empty:
        state = State.EMPTY
    elif trail.refusal:
        state = State.REFUSED
    elif at is None or age is None:
        state = State.UNCOVERED
    else:
        state = State.COVERED if at > window.since else State.STALE
    commit = trail.last.forge_commit or (success.forge_commit if success else None)
    return RepositoryCoverage(name, state, age, commit, success, trail.last_failure, trail.refusal)


def _kill_criteria(ledger: Ledger, log: FireLog, window: Window) -> Iterator[KillCriterion]:
    for entry in ledger.untrusted:
        if entry.finished_at is None or entry.finished_at >= window.since:
            verified, from_forge = proofs(entry.row)
            if not verified:
                yield KillCriterion.UNVERIFIED_PRIMARY
            if not from_forge:
                yield KillCriterion.SOURCE_NOT_FORGE
    if log.overran_twice_at is not None and log.overran_twice_at >= window.since:
        yield KillCriterion.OVER_BUDGET_TWICE


def shown_coverage(found: Coverage, damaged_lines: int) -> CoverageStatus:
    by_age = sorted(found.repositories, key=lambda each: each.age_seconds or 0)
    by_state = {state: [each for each in by_age if each.state is state] for state in State}
    behind = [*by_state[State.UNCOVERED], *reversed(by_state[State.STALE])]
    return CoverageStatus(
        ok=bool(found),
        definition_id=found.definition_id,
        instance_label=found.instance_label,
        sla_seconds=found.sla_seconds,
        covered=found.covered,
        counted=found.counted,
        share=found.share,
        median_age_seconds=found.median_age_seconds,
        worst_age_seconds=found.worst_age_seconds,
        states={str(state): len(members) for state, members in by_state.items()},
        kill_criteria={str(each): each in found.kill_criteria for each in KillCriterion},
        ages=tuple(_bands(by_state, -(-found.counted // BANDS) or 1)),
        behind=tuple(map(_laggard, behind[:NAMED])),
        holes=tuple(map(_laggard, by_state[State.REFUSED][:NAMED])),
        damaged_lines=damaged_lines,
    )


def _bands(by_state: Mapping[State, Sequence[RepositoryCoverage]], size: int) -> Iterator[AgeBand]:
    """No band mixes states, so one stale repository shows among thousands."""
    for state in (State.COVERED, State.STALE, State.UNCOVERED):
        for start in range(0, len(by_state[state]), size):
            band = by_state[state][start : start + size]
            yield AgeBand(str(state), len(band), band[-1].repository, band[-1].age_seconds)


def _laggard(each: RepositoryCoverage) -> Laggard:
    failure, success = each.last_failure, each.last_success
    if failure and success and failure.finished_at and success.finished_at:
        failure = failure if failure.finished_at >= success.finished_at else None
    cause = each.refusal or failure
    return Laggard(each.repository, str(each.state), each.age_seconds, cause.text("reason") if cause else None)
