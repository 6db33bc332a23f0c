"""Where the dashboard's bars lie, in percent of their picture: the repositories' ages, and the recent runs."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from wipgate.policy._status import AgeBand, CoverageStatus, FinishedRun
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
