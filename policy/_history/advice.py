"""Limits proposed from measured pressure. Nothing here applies them."""

from collections.abc import Mapping, Sequence

from attrs import evolve, frozen

from .._capacity import Backpressure, Limit
from .._config import EXECUTOR_KEYS, Config, PoolLimit
from .._wire import Versioned
from .findings import Proposed, still_needed
from .history import Basis, History, basis_of
from .lives import in_flight, in_integration, lives_of
from .pool_limit import pool_limit
from .pressure import Pressure, measure
from .rationale import rationale
from .stays import Spread, spread, ticks
from .task_limits import TaskLimits, task_limits
from .timeline import Moment, timeline
from .turns import Turn, those_started, turns_of


@frozen(kw_only=True, unsafe_hash=False)
class TaskAdvice:
    """With too little history `global_` is None, and `needs` says how many more tasks must close."""

    pressure: Pressure
    integration_pressure: Pressure | None
    needs: int
    global_: TaskLimits | None
    repositories: Mapping[str, TaskLimits]
    in_force: Limit | None
    timeline: tuple[Moment, ...]


@frozen(kw_only=True)
class PoolAdvice:
    """Its limit for each repository is not measured, and stays as it is."""

    pressure: Pressure
    wait: Spread | None
    needs: int
    global_: Proposed | None


@frozen(kw_only=True, unsafe_hash=False)
class Advice(Versioned):
    """`proposal` is the last configuration in force with the proposed limits in it. It is None if there are none."""

    basis: Basis
    tasks: TaskAdvice
    pools: Mapping[str, PoolAdvice]
    proposal: Config | None

    def __bool__(self) -> bool:
        return self.proposal is not None


def advise(history: History) -> Advice:
    current = history.configs[-1][1] if history.configs else Config()
    until = ticks(history.until)
    tasks = _task_advice(history, current, until)
    pools = {pool: _pool_advice(those_started(turns), until) for pool, turns in turns_of(history.runs).items()}
    proposal = None
    if tasks.global_ or any(pool.global_ for pool in pools.values()):
        proposal = _with_pools(_with_tasks(current, tasks), pools)
    return Advice(basis=basis_of(history), tasks=tasks, pools=pools, proposal=proposal)


def _task_advice(history: History, current: Config, until: int) -> TaskAdvice:
    lives = lives_of(history)
    stays = in_flight(lives)
    needs = still_needed(stays)
    overall, repositories = (None, {}) if needs else task_limits(lives, until)
    return TaskAdvice(
        pressure=measure(stays, until),
        integration_pressure=measure(in_integration(lives), until) if history.sees_integration else None,
        needs=needs,
        global_=overall,
        repositories=repositories,
        in_force=current.backpressure.global_ if current.backpressure else None,
        timeline=timeline(lives, until, sees_integration=history.sees_integration),
    )


def _pool_advice(started: Sequence[Turn], until: int) -> PoolAdvice:
    stays = [turn.stay for turn in started]
    needs = still_needed(stays)
    return PoolAdvice(
        pressure=measure(stays, until),
        wait=spread(turn.wait for turn in started),
        needs=needs,
        global_=None if needs else pool_limit(started, until),
    )


def _with_tasks(config: Config, advice: TaskAdvice) -> Config:
    """Exceptions stay, and so does a repository's limit where none is proposed: it may have another reason."""

    def limit(found: TaskLimits) -> Limit:
        return Limit(found.in_flight.limit, found.integration.limit)

    if advice.global_ is None:
        return config
    before = config.backpressure
    repositories = {name: limit(found) for name, found in advice.repositories.items()}
    backpressure = Backpressure(
        limit(advice.global_),
        {**(before.repositories if before else {}), **repositories},
        before.exceptions if before else {},
        rationale(advice.global_, advice.pressure, advice.timeline[0].at, advice.timeline[-1].at),
    )
    return evolve(config, backpressure=backpressure)


def _with_pools(config: Config, pools: Mapping[str, PoolAdvice]) -> Config:
    """A pool that has since been removed is not brought back."""
    for pool, advice in pools.items():
        if advice.global_ is None:
            continue
        limit, named = advice.global_.limit, config.pools or {}
        if pool in EXECUTOR_KEYS:
            config = evolve(config, executor={**(config.executor or {}), EXECUTOR_KEYS[pool][0]: limit})
        elif pool in named:
            config = evolve(config, pools={**named, pool: PoolLimit(limit, per_repository=named[pool].per_repository)})
    return config
