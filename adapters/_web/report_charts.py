"""The report's charts. Titles and legends are the page's, where they wrap on a phone."""

import math
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from markupsafe import Markup
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator

from wipgate.policy._history import Band, Comparison, Level, Moment, Pressure, Proposed, bands

from .._messages.history import describe_interval, figure, span
from .._messages.text import printable
from .report_svg import INKS, canvas, inline

# A figure that rests on fewer is drawn hollow, and does not set the scale.
SURE_MIN = 5

_UNITS = ((86_400, "days"), (3600, "hours"), (60, "minutes"))


class Key(NamedTuple):
    ink: str
    shape: str
    words: str


class Chart(NamedTuple):
    title: str
    unit: str
    svg: Markup
    legend: list[Key]


class Rule(NamedTuple):
    """A limit over time: each value with the time from which it held. None is no limit."""

    words: str
    ink: str
    steps: Sequence[tuple[datetime, int | None]]


def flow(title: str, moments: Sequence[Moment], per_day: float | None, *, top: int, waits_known: bool) -> Chart:
    staged = moments[0].integrated is not None
    layers = [
        ("closed", "closed", f"closed: {figure(per_day)} a day"),
        *([("integrated", "review", "in integration")] if staged else []),
        ("started", "work", "in development" if staged else "in flight"),
        *([("admitted", "waiting", "waiting to start")] if waits_known else []),
    ]
    with canvas() as axes:
        days, below = _over_time(axes, moments, top), [0] * len(moments)
        for total, ink, _ in layers:
            above = [getattr(moment, total) for moment in moments]
            axes.fill_between(days, below, above, facecolor=INKS[ink], linewidth=0)
            below = above
        return _chart(axes, title, "tasks so far", [Key(ink, "area", words) for _, ink, words in reversed(layers)])


def counts(title: str, moments: Sequence[Moment], count: str, rules: Sequence[Rule], *, top: int) -> Chart:
    """`count` is in_flight or integration."""
    ink = "work" if count == "in_flight" else "review"
    legend = [Key(ink, "area", "highest count")]
    with canvas() as axes:
        days, values = _over_time(axes, moments, top), [getattr(moment, count) for moment in moments]
        axes.fill_between(days, values, step="pre", facecolor=INKS[ink], alpha=0.3, linewidth=0)
        axes.step(days, values, where="pre", color=INKS[ink], linewidth=1)
        for rule in rules:
            shape, dashes = ("line", "-") if rule.ink == "accent" else ("dash", "--")
            ends = [*(_day(since) for since, _ in rule.steps[1:]), days[-1]]
            held = [
                (limit, max(days[0], _day(since)), end)
                for (since, limit), end in zip(rule.steps, ends, strict=False)
                if limit is not None and end > days[0]
            ]
            for limit, begin, end in held:
                axes.plot([begin, end], [limit, limit], color=INKS[rule.ink], linestyle=dashes)
            if held:
                limits = [limit for limit, _, _ in held]
                values_held = f"{min(limits):,}" + (f" to {max(limits):,}" if len(set(limits)) > 1 else "")
                beyond = ", above the chart" if min(limits) > axes.get_ylim()[1] else ""
                legend.append(Key(rule.ink, shape, f"{rule.words}: {values_held}{beyond}"))
        return _chart(axes, title, "tasks", legend)


def throughput(title: str, pressure: Pressure, found: Proposed | None, counted: str) -> Chart:
    points = [(band, rate, band.ended) for band in bands(pressure) if (rate := band.throughput_per_day) is not None]
    capacity = found.knee.capacity_per_day if found and found.knee else None
    tops = [capacity or 0]
    with canvas() as axes:
        for band, rate, ended in points:
            axes.plot([band.least, band.most], [rate] * 2, color=INKS["work"], alpha=0.35)
            if ended >= SURE_MIN:
                error = rate / math.sqrt(ended)
                axes.plot([_middle(band)] * 2, [rate - error, rate + error], color=INKS["work"], alpha=0.35)
                tops.append(rate + error)
        words = "at these counts, with its standard error"
        legend = _against_count(axes, points, pressure, found, counted, words, max(tops))
        if capacity:
            axes.axhline(capacity, color=INKS["review"], linestyle="--", linewidth=1, zorder=1)
            legend.append(Key("review", "dash", f"bottleneck: {figure(capacity)}"))
        return _chart(axes, title, "ended a day", legend)


def times(title: str, pressure: Pressure, found: Proposed | None, counted: str) -> Chart:
    spreads = [(level, spread) for level in pressure.levels if (spread := level.time_in_flight)]
    size, unit = _unit(max((spread.median for _, spread in spreads), default=0))
    points = [(level, spread.median / size, spread.count) for level, spread in spreads]
    sure = [(_middle(level), spread) for level, spread in spreads if spread.count >= SURE_MIN]
    with canvas() as axes:
        for count, spread in sure:
            axes.plot([count] * 2, [spread.median / size, spread.p90 / size], color=INKS["work"], alpha=0.35)
        least_top = max((spread.p90 / size for _, spread in sure), default=0)
        words = "median, up to the 90th percentile"
        return _chart(axes, title, unit, _against_count(axes, points, pressure, found, counted, words, least_top))


def lead_times(title: str, comparison: Comparison) -> Chart:
    then, now = comparison.recorded.lead_time, comparison.replayed_in_period.lead_time
    sides = [("recorded", "quiet", then), ("replayed", "accent", now)]
    longest = max((spread.p90 for _, _, spread in sides if spread), default=0)
    size, unit = _unit(longest)
    with canvas() as axes:
        for shift, (_, ink, spread) in zip((-0.19, 0.19), sides, strict=True):
            if spread:
                values = (spread.median, spread.p90)
                bars = axes.bar([shift, 1 + shift], [each / size for each in values], 0.34, color=INKS[ink])
                axes.bar_label(bars, list(map(span, values)), padding=3)
        axes.set_xticks(range(2), ["median", "90th percentile"])
        axes.set_xlim(-0.5, 1.5)
        _scale(axes, 1.08 * longest / size)
        legend = [Key(ink, "area", name if spread else f"{name}: none ended") for name, ink, spread in sides]
        return _chart(axes, title, unit, legend)


def _against_count(
    axes: Axes,
    points: Sequence[tuple[Level | Band, float, int]],
    pressure: Pressure,
    found: Proposed | None,
    counted: str,
    words: str,
    least_top: float = 0,
) -> list[Key]:
    sure = [(_middle(level), value) for level, value, rests_on in points if rests_on >= SURE_MIN]
    few = [(_middle(level), value) for level, value, rests_on in points if rests_on < SURE_MIN]
    top = _scale(axes, max([least_top, *(1.1 * value for _, value in sure or few)]))
    hollow = [point for point in few if point[1] <= top]
    beyond = [(count, top) for count, value in few if value > top]
    legend = []
    for shown, marker, face, key in [
        (sure, "o", INKS["work"], Key("work", "dot", words)),
        (hollow, "o", "none", Key("work", "ring", f"from fewer than {SURE_MIN}")),
        (beyond, "^", "none", Key("work", "peak", f"from fewer than {SURE_MIN}, above the chart")),
    ]:
        if shown:
            across, up = zip(*shown, strict=True)
            axes.plot(across, up, marker, color=INKS["work"], markerfacecolor=face, markersize=4.5, clip_on=False)
            legend.append(key)
    marked = [found.limit, found.high or 0] if found else []
    axes.set_xlim(0, 1.03 * max([pressure.peak, *marked, *(count for count, _ in [*sure, *few])]) + 0.5)
    axes.xaxis.set_major_locator(MaxNLocator(7, integer=True, steps=[1, 2, 5, 10]))
    axes.set_xlabel(counted)
    return legend + (_mark(axes, found) if found else [])


def _mark(axes: Axes, found: Proposed) -> list[Key]:
    legend = []
    if found.knee:
        axes.axvline(found.knee.count, color=INKS["quiet"], linestyle="--", linewidth=1, zorder=1)
        legend.append(Key("quiet", "dash", f"knee: {found.knee.count:g}"))
    axes.axvline(found.limit, color=INKS["accent"], zorder=1)
    legend.append(Key("accent", "line", f"proposed: {found.limit:,}"))
    if found.low is not None and found.high is not None:
        axes.axvspan(found.low - 0.15, found.high + 0.15, facecolor=INKS["accent"], alpha=0.16, zorder=0)
        legend.append(Key("accent", "band", f"likely: {describe_interval(found)}"))
    return legend


def _over_time(axes: Axes, moments: Sequence[Moment], top: int) -> list[float]:
    days = [_day(moment.at) for moment in moments]
    axes.set_xlim(days[0], max(days[-1], days[0] + 10 / 86_400))
    locator = dates.AutoDateLocator(tz=UTC, minticks=3, maxticks=7)  # type: ignore[no-untyped-call]
    axes.xaxis.set_major_locator(locator)
    formats = ["%Y", "%b", "%b %d", "%H:%M", "%H:%M", "%M:%S"]
    formatter = dates.ConciseDateFormatter(locator, UTC, formats, show_offset=False)  # type: ignore[no-untyped-call]
    axes.xaxis.set_major_formatter(formatter)
    axes.set_xlabel("UTC")
    _scale(axes, top, whole=True)
    return days


def _scale(axes: Axes, most: float, *, whole: bool = False) -> float:
    top = 1.05 * most or 1.0
    axes.set_ylim(0, top)
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=whole, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: _number(value)))
    return top


def _chart(axes: Axes, title: str, unit: str, legend: list[Key]) -> Chart:
    label = printable(f"{title}, in {unit}: {'; '.join(key.words for key in legend)}")
    return Chart(title, unit, inline(axes, label), legend)


def _number(value: float) -> str:
    size, suffix = next((each for each in ((1e6, "M"), (1e3, "k")) if value >= each[0]), (1, ""))
    return f"{value / size:.3g}{suffix}"


def _unit(seconds: float) -> tuple[int, str]:
    return next((each for each in _UNITS if seconds >= 3 * each[0]), (1, "seconds"))


def _middle(level: Level | Band) -> float:
    return (level.least + level.most) / 2


def _day(time: datetime) -> float:
    return float(dates.date2num(time))  # type: ignore[no-untyped-call]
