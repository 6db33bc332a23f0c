"""Where the bars of the recent runs lie, in percent of the time that they span together."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from wipgate.policy._status import FinishedRun
from wipgate.policy._time import age_seconds

# So that a run of a second still shows beside one of an hour.
WIDTH_MIN = 0.8
# So that a run of a moment does not fill the axis.
SPAN_MIN_SECONDS = 60


class Bar(NamedTuple):
    run: FinishedRun
    arrived: float
    waited: float
    started: float
    ran: float


class Timeline(NamedTuple):
    bars: list[Bar]
    first_seconds_ago: float
    last_seconds_ago: float


def timeline(runs: Sequence[FinishedRun], now: datetime) -> Timeline | None:
    if not runs:
        return None
    first, last = min(run.arrived_at for run in runs), max(run.ended_at for run in runs)
    # The axis grows into the past, since its end may be now.
    lead = max(0, SPAN_MIN_SECONDS - age_seconds(first, last))
    scale = (100 - WIDTH_MIN) / (lead + age_seconds(first, last))

    def bar(run: FinishedRun) -> Bar:
        arrived, waited = (lead + age_seconds(first, run.arrived_at)) * scale, run.waited_seconds * scale
        if run.ran_seconds is None:
            return Bar(run, arrived, max(waited, WIDTH_MIN), arrived + waited, 0)
        return Bar(run, arrived, waited, arrived + waited, max(run.ran_seconds * scale, WIDTH_MIN))

    return Timeline(list(map(bar, runs)), lead + age_seconds(first, now), age_seconds(last, now))
