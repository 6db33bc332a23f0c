"""Advice or a replay as one page, with its charts."""

from collections.abc import Sequence

from wipgate.policy import Config
from wipgate.policy._history import Advice, History, Moment, Pressure, Proposed, Replay, last_in_force

from .._messages import conclusions
from .._messages import history as words
from . import report_charts as charts
from .page import WebPage, render
from .report_charts import Chart, Rule

_COUNTS = {"in_flight": "In flight", "integration": "In integration"}


def advice_report(advice: Advice, history: History, store: str | None = None) -> WebPage:
    """`store` is named in the command that applies the proposal."""
    tasks, current, over_time = advice.tasks, last_in_force(history), []
    if moments := tasks.timeline:
        top = moments[-1].admitted
        rate, seen = tasks.pressure.throughput_per_day, advice.basis.sees_admissions
        over_time.append(charts.flow("Cumulative flow", moments, rate, top=top, waits_known=seen))
        for count in _seen(history):
            rules = [_in_force(history, count)]
            if tasks.global_:
                rules.append(Rule("proposed", "accent", [(moments[0].at, getattr(tasks.global_, count).limit)]))
            over_time.append(charts.counts(_COUNTS[count], moments, count, rules, top=_top(moments, count, rules)))
    found = tasks.global_.in_flight if tasks.global_ else None
    return render(
        "report",
        kind="advice",
        conclusion=conclusions.of_advice(advice),
        words=words,
        basis=advice.basis,
        advice=advice,
        current=current,
        store=store,
        over_time=over_time,
        by_count=_by_count(tasks.pressure, found, "Throughput", "Time in flight", "tasks in flight"),
        pool_charts={
            name: _by_count(pool.pressure, pool.global_, f"Throughput of {name}", f"Run time in {name}", "slots in use")
            for name, pool in advice.pools.items()
        },
    )


def replay_report(replay: Replay, history: History, kept: Sequence[str]) -> WebPage:
    """Each pair of charts has one scale."""
    then, now, over_time = replay.recorded_timeline, replay.replayed_timeline, []
    if replay.tasks:
        top, seen = then[-1].admitted, replay.basis.sees_admissions
        was, will = (side.throughput_per_day for side in (replay.tasks.recorded, replay.tasks.replayed_in_period))
        over_time.append(charts.flow("Cumulative flow, recorded", then, was, top=top, waits_known=seen))
        over_time.append(charts.flow("Cumulative flow, replayed", now, will, top=top, waits_known=True))
        for count in _seen(history):
            before = _in_force(history, count)
            tried = Rule("tried", "accent", [(then[0].at, _limit(replay.limits, count))])
            top = _top([*then, *now], count, [before, tried])
            over_time.append(charts.counts(f"{_COUNTS[count]}, recorded", then, count, [before], top=top))
            over_time.append(charts.counts(f"{_COUNTS[count]}, replayed", now, count, [tried], top=top))
    of_tasks, of_runs = (words.lead_words(replay.basis, pool=pool) for pool in (False, True))
    return render(
        "report",
        kind="replay",
        conclusion=conclusions.of_replay(replay),
        words=words,
        basis=replay.basis,
        replay=replay,
        kept=kept,
        over_time=over_time,
        task_times=replay.tasks and charts.lead_times(f"From {of_tasks}", replay.tasks),
        pool_times={name: charts.lead_times(f"From {of_runs} in {name}", each) for name, each in replay.pools.items()},
    )


def _by_count(pressure: Pressure, found: Proposed | None, rate: str, time: str, counted: str) -> list[Chart]:
    if not pressure.ended:
        return []
    return [charts.throughput(rate, pressure, found, counted), charts.times(time, pressure, found, counted)]


def _seen(history: History) -> list[str]:
    return list(_COUNTS) if history.sees_integration else ["in_flight"]


def _limit(config: Config, count: str) -> int | None:
    return getattr(config.backpressure.global_, count) if config.backpressure else None


def _in_force(history: History, count: str) -> Rule:
    return Rule("in force", "quiet", [(since, _limit(config, count)) for since, config in history.configs])


def _top(moments: Sequence[Moment], count: str, rules: Sequence[Rule]) -> int:
    """A limit far above the counts would flatten them, so it is only named."""
    peak: int = max(1, *(getattr(moment, count) for moment in moments))
    return max([peak, *(limit for rule in rules for _, limit in rule.steps if limit and limit <= 2 * peak + 2)])
