"""Where the dashboard's bars lie, in percent of their picture: ages, runs, jobs and counts."""

from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal
from typing import NamedTuple

from wipgate.policy._status import AgeBand, CoverageStatus, FinishedRun, JobDetails
from wipgate.policy._tasks import JobState
from wipgate.policy._time import age_seconds

# The top of the picture, in SLAs. One very old repository must not flatten the rest.
TOP_MIN, TOP_MAX = 1.25, 2
HEIGHT_MIN = 1.5
# A few repositories get bars, not slabs.
PLACES_MIN = 12
FILLED = 0.78

# So that a run of a second still shows beside one of an hour.
WIDTH_MIN = 0.8
# So that a run of a moment does not fill the axis.
SPAN_MIN_SECONDS = 60


class AgeBar(NamedTuple):
    band: AgeBand
    x: float
    height: float


class Ages(NamedTuple):
    bars: list[AgeBar]
    width: float
    sla_y: float
    top_seconds: float
    is_cut: bool


def ages(found: CoverageStatus) -> Ages:
    sla, worst = found.sla_seconds, found.worst_age_seconds or 0
    top = min(max(worst, TOP_MIN * sla), TOP_MAX * sla)
    step = 100 / max(len(found.ages), PLACES_MIN)

    def height(age: float | None) -> float:
        return 100 if age is None else min(100, max(HEIGHT_MIN, 100 * age / top))

    bars = [AgeBar(band, place * step, height(band.age_seconds)) for place, band in enumerate(found.ages)]
    return Ages(bars, FILLED * step, 100 - 100 * sla / top, top, worst > top)


class RunBar(NamedTuple):
    run: FinishedRun
    arrived: float
    waited: float
    started: float
    ran: float


class Timeline(NamedTuple):
    bars: list[RunBar]
    first_seconds_ago: float
    last_seconds_ago: float


def timeline(runs: Sequence[FinishedRun], now: datetime) -> Timeline | None:
    if not runs:
        return None
    first, last = min(run.arrived_at for run in runs), max(run.ended_at for run in runs)
    # The axis grows into the past, since its end may be now.
    lead = max(0, SPAN_MIN_SECONDS - age_seconds(first, last))
    scale = (100 - WIDTH_MIN) / (lead + age_seconds(first, last))

    def bar(run: FinishedRun) -> RunBar:
        arrived, waited = (lead + age_seconds(first, run.arrived_at)) * scale, run.waited_seconds * scale
        if run.ran_seconds is None:
            return RunBar(run, arrived, max(waited, WIDTH_MIN), arrived + waited, 0)
        return RunBar(run, arrived, waited, arrived + waited, max(run.ran_seconds * scale, WIDTH_MIN))

    return Timeline(list(map(bar, runs)), lead + age_seconds(first, now), age_seconds(last, now))


class JobBar(NamedTuple):
    job: JobDetails
    x: float
    width: float
    seconds: float | None


class JobTimeline(NamedTuple):
    bars: list[JobBar]
    first: datetime
    last: datetime


def job_timeline(jobs: Sequence[JobDetails], now: datetime) -> JobTimeline:
    """A job that is out reaches to now. One whose end has no time is a sliver."""
    ends = [job.ended_at or (None if job.state is JobState.ENDED else now) for job in jobs]
    starts = [job.reserved_at for job in jobs]
    first, last = min(starts, default=now), max([*starts, *filter(None, ends)], default=now)
    scale = (100 - WIDTH_MIN) / max(age_seconds(first, last), 1)

    def bar(job: JobDetails, end: datetime | None) -> JobBar:
        seconds = round(age_seconds(job.reserved_at, end)) if end else None
        return JobBar(job, age_seconds(first, job.reserved_at) * scale, max((seconds or 0) * scale, WIDTH_MIN), seconds)

    return JobTimeline(list(map(bar, jobs, ends)), first, last)


def job_seconds(job: JobDetails, now: datetime) -> tuple[float, float | None]:
    """How long it has been out, and how long it may be."""
    allowed = round(age_seconds(job.reserved_at, job.deadline)) if job.deadline else None
    return age_seconds(job.reserved_at, now), allowed


class Column(NamedTuple):
    place: int
    value: Decimal | int | None
    x: float
    width: float
    height: float


def columns(values: Sequence[Decimal | int | None]) -> list[Column]:
    step, top = 100 / len(values), max(value or 0 for value in values)
    margin = (1 - FILLED) / 2
    return [
        Column(place, value, round((place + margin) * step, 2), round(FILLED * step, 2), percent(value or 0, top))
        for place, value in enumerate(values)
    ]


def percent(part: Decimal | float, whole: Decimal | float) -> float:
    """At most the whole, and never too little to see."""
    return round(min(100, max(HEIGHT_MIN, 100 * float(part) / float(whole))), 1) if part > 0 else 0
