from wipgate.policy._config import CI, REVIEW
from wipgate.policy._pools import PoolReason
from wipgate.policy._status import CurrentRun, FinishedRun, Level, Measure, QueuedRun, RunState, ShownRun, Tile, level

from .text import duration, with_more

_TITLES = {CI: "Builds", REVIEW: "PR targets"}
_WAITS = {
    PoolReason.LANE_BUSY: "its lane is taken by {holders}",
    PoolReason.REPOSITORY_POOL_LIMIT: "{count} of {limit} slots in this repository{needs}; held by {holders}",
    PoolReason.GLOBAL_POOL_LIMIT: "{count} of {limit} slots in the pool{needs}; held by {holders}",
    PoolReason.BEHIND_EARLIER_RUN: "{count} of {limit} slots are held, and the rest are kept for {holders}",
}


def describe_wait(run: QueuedRun) -> str:
    holders = with_more(run.holders, run.holders_omitted)
    needs = f", and it needs {run.weight}" if run.weight > 1 else ""
    return _WAITS[run.reason].format(count=run.count, limit=run.limit, needs=needs, holders=holders)


def pool_title(name: str) -> str:
    return _TITLES.get(name, name)


def describe_pool(name: str) -> str:
    """The name that commands take, with the title that the page gives it."""
    return f"{name} ({_TITLES[name]})" if name in _TITLES else name


def describe_subject(run: ShownRun) -> str:
    subject = run.subject
    request = f"#{subject.pull_request}" if subject.pull_request else None
    place = " ".join(filter(None, [request, subject.branch])) or run.lane
    details = ", ".join(filter(None, [subject.build, f"{run.weight} slots" if run.weight > 1 else None]))
    return " ".join(filter(None, [place, subject.head and f"@{subject.head[:7]}", details and f"({details})"]))


def describe_progress(run: CurrentRun) -> str:
    if run.ran_seconds is None:
        return run.state
    return f"{'running' if run.state is RunState.RUNNING else 'cancelling, ran'} {duration(run.ran_seconds)}"


def describe_outcome(run: FinishedRun) -> str:
    return (run.outcome or "unknown").replace("_", " ") + (f" (exit {run.exit_status})" if run.exit_status else "")


_MEASURES = {Measure.IN_FLIGHT: "Tasks in flight", Measure.INTEGRATION: "In integration"}
_LEVELS = {Level.NO_LIMIT: "no limit", Level.OK: "has room", Level.WARNING: "filling up", Level.CRITICAL: "nearly full"}


def tile_title(tile: Tile) -> str:
    return _MEASURES[tile.measure] if tile.pool is None else pool_title(tile.pool)


def describe_fill(count: int, limit: int | None, *, kept: bool = False) -> str:
    """What a colour says, in words."""
    if limit is not None and count >= limit:
        return "full" if count == limit else "over the limit"
    return "room is kept" if kept else _LEVELS[level(count, limit)]
