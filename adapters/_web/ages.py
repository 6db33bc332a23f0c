"""Where the bars of the repositories' ages lie, in percent of the picture."""

from typing import NamedTuple

from wipgate.policy._status import AgeBand, CoverageStatus

# The top of the picture, in SLAs. One very old repository must not flatten the rest.
TOP_MIN, TOP_MAX = 1.25, 2
HEIGHT_MIN = 1.5
# A few repositories get bars, not slabs.
PLACES_MIN = 12
FILLED = 0.78


class Bar(NamedTuple):
    band: AgeBand
    x: float
    height: float


class Ages(NamedTuple):
    bars: list[Bar]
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

    bars = [Bar(band, place * step, height(band.age_seconds)) for place, band in enumerate(found.ages)]
    return Ages(bars, FILLED * step, 100 - 100 * sla / top, top, worst > top)
