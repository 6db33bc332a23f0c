"""The answer that advice and a replay open with, for the terminal and the report alike."""

from collections.abc import Iterator, Sequence
from datetime import UTC
from typing import NamedTuple

from wipgate.policy import Config
from wipgate.policy._history import (
    BUDGETS_LEFT_OUT,
    Advice,
    Basis,
    Comparison,
    Doubt,
    Estimate,
    Figures,
    Likely,
    PoolAdvice,
    Pressure,
    Replay,
    Spread,
    TaskAdvice,
)
from wipgate.policy._pools import pool_limits

from .history import describe_likely, describe_need, figure, lead_words, span
from .text import plural

# Up to these factors, a change that is not sure is none.
RATE_SAME, TIME_SAME = 1.1, 1.3

_RATES = ("less", "about the same", "more")
_TIMES = ("less time", "about as long", "longer")
_OTHER_SOURCE = "Read the pull requests instead, with --forge-base URL --repo OWNER/NAME."
_NO_CAPACITY = "A limit adds no capacity: the time saved in flight is spent waiting to start."
_COST_ONLY = "With no knee, durations stay as recorded. That shows what a limit costs, and not what it may gain."


class Conclusion(NamedTuple):
    headline: str
    warnings: list[str]
    lines: list[str]


def of_advice(advice: Advice) -> Conclusion:
    warnings, tasks = _warnings(advice.doubts), advice.tasks
    if advice.proposal is None:
        needs = [describe_need(tasks.needs)] if advice.basis.tasks or not advice.pools else []
        needs += [f"Pool {name}: {describe_need(pool.needs, pool=True)}" for name, pool in advice.pools.items()]
        return Conclusion("Nothing is proposed.", warnings, [] if warnings else needs)
    pools = {name: pool for name, pool in advice.pools.items() if pool.global_}
    limits = _limits(advice.proposal, bool(tasks.global_), list(pools))
    parts: dict[str | None, TaskAdvice | PoolAdvice] = {None: tasks}
    parts |= pools.items()
    lines = [
        _expected(pool, each.estimate, each.pressure, each.lead_time, advice.basis)
        for pool, each in parts.items()
        if each.estimate
    ]
    lines += _cannot_show([each.estimate for each in parts.values()])
    headline = f"Limit {limits}." if limits else "No limit changes."
    return Conclusion(headline, warnings, [*lines, _period(advice.basis)])


def of_replay(replay: Replay) -> Conclusion:
    parts: dict[str | None, Comparison] = {None: replay.tasks} if replay.tasks else {}
    parts |= replay.pools.items()
    if not parts:
        return Conclusion("Nothing has started, so there is nothing to replay.", _warnings(replay.doubts), [])
    lines = [
        _expected(pool, each.estimate, each.recorded, each.recorded.lead_time, replay.basis)
        if each.estimate
        else _unestimated(pool, each)
        for pool, each in parts.items()
    ]
    lines += _cannot_show([each.estimate for each in parts.values()])
    limits = _limits(replay.limits, bool(replay.tasks), list(replay.pools))
    (pool, first), *others = parts.items()
    headline = f"{f'Limiting {limits}' if limits else 'With no limits'}: {_verdict(pool, first, replay.basis)}."
    headline += "".join(f" But pool {name} would fall behind." for name, each in others if _falls_behind(each))
    return Conclusion(headline, _warnings(replay.doubts), [*lines, BUDGETS_LEFT_OUT, _period(replay.basis)])


def _cannot_show(estimates: Sequence[Estimate | None]) -> list[str]:
    return [_NO_CAPACITY] if any(each and each.uses_knee for each in estimates) else [_COST_ONLY]


def _limits(config: Config, tasks: bool, pools: Sequence[str]) -> str:
    def each() -> Iterator[str]:
        if tasks and (limits := config.backpressure):
            top, own = limits.global_, " (with limits by repository)" if limits.repositories else ""
            yield f"tasks to {top.in_flight:,} in flight and {top.integration:,} in integration{own}"
        for name, limit in pool_limits(config).items():
            if name in pools:
                yield f"pool {name} to {plural(limit.global_, 'slot')}"

    return ", and ".join(each())


def _verdict(pool: str | None, comparison: Comparison, basis: Basis) -> str:
    estimate, then, noun = comparison.estimate, comparison.recorded, "task" if pool is None else "run"
    if not comparison.delayed and not comparison.hastened:
        return f"every {noun} starts when it did"
    if not estimate or not then.throughput_per_day or not then.lead_time:
        return f"{plural(comparison.delayed, noun)} would start later, and {comparison.hastened:,} earlier"
    rate = _change(estimate.throughput_per_day, then.throughput_per_day, _RATES, RATE_SAME)
    time = _change(estimate.median_lead_seconds, then.lead_time.median, _TIMES, TIME_SAME)
    if rate.endswith("less") and not time.endswith("longer"):
        # The time is that of the work that ended, which says nothing of the rest.
        return f"expect {rate} throughput, with more {noun}s left unfinished"
    return f"expect {rate} throughput, and {time} from {lead_words(basis, pool=pool is not None)}"


def _change(likely: Likely, recorded: float, words: tuple[str, str, str], same: float) -> str:
    """A change is sure if the recorded figure lies outside the range. A wide range does not make a great one small."""
    if not likely.low <= recorded <= likely.high:
        return words[0 if likely.high < recorded else 2]
    if recorded / same <= likely.value <= recorded * same:
        return words[1]
    return f"perhaps {words[0 if likely.value < recorded else 2]}"


def _falls_behind(comparison: Comparison) -> bool:
    if estimate := comparison.estimate:
        return estimate.throughput_per_day.high < (comparison.recorded.throughput_per_day or 0)
    return comparison.replayed_in_period.started < comparison.recorded.started


def _expected(pool: str | None, estimate: Estimate, then: Pressure | Figures, lead: Spread | None, basis: Basis) -> str:
    whole, took = (span(each.median if each else None) for each in (lead, then.time_in_flight))
    return (
        f"{_subject(pool)}{'' if estimate.uses_knee else ' (no knee)'}: "
        f"expect {describe_likely(estimate.throughput_per_day, figure)} to end a day, "
        f"in a median of {describe_likely(estimate.median_lead_seconds, span)} "
        f"from {lead_words(basis, pool=pool is not None)}, "
        f"{describe_likely(estimate.median_seconds, span)} of it {'in flight' if pool is None else 'running'}. "
        f"It was {figure(then.throughput_per_day)}, {whole} and {took}."
    )


def _unestimated(pool: str | None, comparison: Comparison) -> str:
    now, then = (figure(side.throughput_per_day) for side in (comparison.replayed_in_period, comparison.recorded))
    return f"{_subject(pool)}: {now} end a day in the replay, against {then} recorded. This history gives no range."


def _subject(pool: str | None) -> str:
    return "Tasks" if pool is None else f"Pool {pool}"


def _period(basis: Basis) -> str:
    since, until = (f"{time.astimezone(UTC):%F}" for time in (basis.since or basis.until, basis.until))
    return f"This rests on the period from {since} to {until}."


def _warnings(doubts: Sequence[Doubt]) -> list[str]:
    """Each cause, and after the last one the way out."""
    warnings = [doubt.message for doubt in doubts]
    codes = {doubt.code for doubt in doubts}
    if days := next((doubt.recent_days for doubt in doubts if doubt.recent_days), None):
        warnings[-1] += f" To go by recent work, add --since {days}d."
    elif codes & {"mostly_unseen", "stale"}:
        warnings[-1] += f" {_OTHER_SOURCE}"
    return warnings
