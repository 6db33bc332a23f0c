"""The status as Prometheus gauges. A limit that is not declared has no sample."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import SupportsFloat

from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from wipgate.policy._budgets import BudgetUse
from wipgate.policy._pools import PoolReason
from wipgate.policy._status import Activity, FreshnessStatus, PoolStatus, Status, TaskStatus
from wipgate.policy._time import age_seconds

METRICS_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_MEASURES = ("in_flight", "integration")

Samples = Iterable[tuple[Sequence[str], float]]


class _Gauges(Collector):
    def __init__(self, status: Status) -> None:
        self._status = status

    def collect(self) -> Iterator[GaugeMetricFamily]:
        yield _gauge("revision", "The configuration in force; 0 is none.", [], [([], self._status.revision)])
        yield from _of_pools(self._status.pools)
        yield from _of_tasks(self._status.tasks)
        yield from _of_budgets(self._status)
        if self._status.activity:
            yield from _of_spending(self._status.activity)
        if self._status.freshness:
            yield from _of_freshness(self._status.freshness)


def metrics(status: Status) -> str:
    return generate_latest(_Gauges(status)).decode()


def _gauge(name: str, meaning: str, labels: Sequence[str], samples: Samples) -> GaugeMetricFamily:
    family = GaugeMetricFamily(f"wipgate_{name}", meaning, labels=labels)
    for values, number in samples:
        family.add_metric(values, number)
    return family


def _of_pools(pools: Sequence[PoolStatus]) -> Iterator[GaugeMetricFamily]:
    limits = (([pool.name], pool.limits.global_) for pool in pools if pool.limits)
    running = (([pool.name], len(pool.current)) for pool in pools)
    longest = (([pool.name], max((run.waited_seconds for run in pool.queue), default=0)) for pool in pools)
    queued = Counter((run.pool, run.reason) for pool in pools for run in pool.queue)
    waiting = (([pool.name, reason], queued[pool.name, reason]) for pool in pools for reason in PoolReason)
    yield _gauge("pool_slots_used", "Slots held, by weight.", ["pool"], (([pool.name], pool.used) for pool in pools))
    yield _gauge("pool_slots_limit", "Slots over all repositories.", ["pool"], limits)
    yield _gauge("pool_running", "Runs that hold slots.", ["pool"], running)
    yield _gauge("pool_waiting", "Runs that wait.", ["pool", "reason"], waiting)
    yield _gauge("pool_longest_wait_seconds", "How long the first in the queue has waited.", ["pool"], longest)


def _of_tasks(tasks: TaskStatus) -> Iterator[GaugeMetricFamily]:
    def measures(value: object, *labels: str) -> Samples:
        return [([*labels, each], getattr(value, each)) for each in _MEASURES if value is not None]

    counts = (sample for each in tasks.repositories for sample in measures(each.counts, each.repository or "(unknown)"))
    limits = (sample for each in tasks.repositories for sample in measures(each.limits, each.repository or "(unknown)"))
    yield _gauge("tasks", "Tasks that count.", ["measure"], measures(tasks.global_.counts))
    yield _gauge("tasks_limit", "The limit on them.", ["measure"], measures(tasks.global_.limits))
    yield _gauge("repository_tasks", "Tasks that count in a repository.", ["repository", "measure"], counts)
    yield _gauge("repository_tasks_limit", "The limit on them.", ["repository", "measure"], limits)
    states = (([state], count) for state, count in tasks.states.items())
    stuck = (([reason], count) for reason, count in sorted(Counter(each.reason for each in tasks.attention).items()))
    yield _gauge("tasks_by_state", "Open tasks.", ["state"], states)
    yield _gauge("tasks_stuck", "Tasks that need a person.", ["reason"], stuck)
    requests = (([status], count) for status, count in tasks.requests.items())
    yield _gauge("pull_requests", "Open requests, by what stands before their merge.", ["status"], requests)
    yield _gauge("tasks_stalled", "1 if tasks wait that only a person can get going.", [], [([], tasks.stalled)])
    yield _gauge(
        "worker_kind_paused",
        "1 while its breaker is open.",
        ["kind"],
        (([each.worker_kind], 1) for each in tasks.breakers),
    )
    workers = sorted(Counter(each.state for each in tasks.workers).items())
    troubles = sorted(Counter(trouble.cause for each in tasks.workers for trouble in each.troubles).items())
    yield _gauge("workers", "Each wipgate work.", ["state"], (([state], count) for state, count in workers))
    yield _gauge("worker_troubles", "What hinders them.", ["cause"], (([cause], count) for cause, count in troubles))
    yield _gauge("tasks_unstarted", "Open tasks that hold no slot.", [], [([], tasks.unstarted_total)])


def _of_budgets(status: Status) -> Iterator[GaugeMetricFamily]:
    def samples(value: Callable[[BudgetUse], SupportsFloat | None]) -> Samples:
        for each in status.budgets:
            if (number := value(each)) is not None:
                about = (each.measure, each.per, each.repository, each.role, each.worker_kind)
                yield [str(each.entry), *(str(part or "") for part in about)], float(number)

    labels = ["entry", "measure", "per", "repository", "role", "kind"]
    yield _gauge("budget_amount", "What a budget allows.", labels, samples(lambda each: each.amount))
    yield _gauge("budget_used", "What is charged to it, estimates included.", labels, samples(lambda each: each.used))
    yield _gauge("budget_has_room", "1 if one more job fits.", labels, samples(lambda each: each.has_room))
    relief = samples(lambda each: age_seconds(status.observed_at, each.relief_at) if each.relief_at else None)
    yield _gauge("budget_relief_seconds", "Until time alone gives it more room.", labels, relief)


def _of_spending(activity: Activity) -> Iterator[GaugeMetricFamily]:
    periods = {"day": activity.day, "week": activity.week}
    for name in ("cost", "tokens"):
        known = [([key], float(total)) for key, each in periods.items() if (total := getattr(each, name)) is not None]
        yield _gauge(f"spent_{name}", f"The {name} that jobs have reported lately.", ["period"], known)
        jobs = [([key], getattr(each, f"jobs_without_{name}")) for key, each in periods.items()]
        yield _gauge(f"jobs_without_{name}", f"The jobs that lately ended with their {name} unknown.", ["period"], jobs)


def _of_freshness(freshness: FreshnessStatus) -> Iterator[GaugeMetricFamily]:
    found = freshness.coverage
    yield _gauge("freshness_known", "1 if the receipts can be read.", [], [([], found is not None)])
    if found is None:
        return
    for name, meaning, number in [
        ("ok", "1 at full coverage with no kill criterion met.", found.ok),
        ("coverage_ratio", "The share with a success younger than the SLA.", found.share),
        ("sla_seconds", "How young a success must be.", found.sla_seconds),
        ("median_age_seconds", "The median age of the last successes.", found.median_age_seconds),
        ("worst_age_seconds", "The greatest of those ages.", found.worst_age_seconds),
        ("damaged_lines", "Lines that were skipped.", found.damaged_lines),
    ]:
        yield _gauge(f"freshness_{name}", meaning, [], [] if number is None else [([], number)])
    states = (([state], count) for state, count in found.states.items())
    criteria = (([name], is_met) for name, is_met in found.kill_criteria.items())
    yield _gauge("freshness_repositories", "Active repositories.", ["state"], states)
    yield _gauge("freshness_kill_criterion", "1 if it was met within the SLA.", ["criterion"], criteria)
