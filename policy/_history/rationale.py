"""Why these limits, in the words that go into the configuration."""

from datetime import datetime

from .findings import Ground
from .pressure import Pressure
from .task_limits import TaskLimits

_UNITS = ((86_400, "d"), (3600, "h"), (60, "min"))
_UNKNOWN = "unknown"


def rationale(found: TaskLimits, pressure: Pressure, since: datetime, until: datetime) -> str:
    overall = found.in_flight
    median = _duration(pressure.time_in_flight.median) if pressure.time_in_flight else _UNKNOWN
    words = [
        f"From {since:%F} to {until:%F}, {pressure.ended:,} tasks closed "
        f"({_figure(pressure.throughput_per_day)} a day), with {_figure(pressure.mean_count)} in flight on average, "
        f"each for a median of {median}."
    ]
    if overall.knee:
        words.append(
            f"With no queue one takes {_duration(overall.knee.unqueued_seconds)}, and past {overall.knee.count:g} they "
            f"only wait; {overall.limit} (likely {overall.low} to {overall.high}) leaves slack."
        )
    elif overall.ground is Ground.SUM:
        words.append(
            f"Repositories with a bottleneck of their own have their own limits; all add up to {overall.limit}."
        )
    else:
        words.append(f"No knee shows, so {overall.limit}, the usual top count, is a trial.")
    if found.integration.ground is Ground.UNMEASURED:
        words.append("Integration is not measured, and set so that it does not bind.")
    return " ".join(words)


def _figure(value: float | None) -> str:
    return _UNKNOWN if value is None else f"{value:,.1f}"


def _duration(seconds: float) -> str:
    size, unit = next((each for each in _UNITS if seconds >= 2 * each[0]), (1, "s"))
    return f"{seconds / size:.1f} {unit}"
