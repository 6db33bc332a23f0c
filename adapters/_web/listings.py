"""The lists of a status, by name. The overview shows the first rows of each, and `/list` the rest."""

from collections.abc import Sequence
from typing import NamedTuple

from wipgate.policy._pools import DEFAULT_LIMITS
from wipgate.policy._readiness import State
from wipgate.policy._status import Status, Tile, pools_in_use

from .._messages.pools import pool_title
from .._messages.tasks import dead_executors


class Listing(NamedTuple):
    """`row` names a macro of `board_lists.html`. The status may have only the first of the `total` items."""

    title: str
    row: str
    items: Sequence[object]
    total: int
    # Where the rest is, if not at `/list`.
    address: str | None = None


def listings(status: Status) -> dict[str, Listing]:
    tasks = status.tasks
    by_use = sorted(tasks.repositories, key=lambda each: -each.counts.in_flight)
    awaited, pools = {each.task for each in tasks.awaiting_review}, {None, *pools_in_use(status)}
    landing = [each for each in tasks.holders if each.state is State.LANDING and each.task not in awaited]
    whole: dict[str, tuple[str, str, Sequence[object]]] = {
        "stuck": ("Needs a person", "stuck", tasks.attention),
        "breakers": ("Paused worker kinds", "breaker", tasks.breakers),
        "executors": ("Executors that are not alive", "executor", dead_executors(tasks)),
        "workers": ("Each wipgate work", "worker", tasks.workers),
        "running": ("Running", "running", [each for each in tasks.holders if each.state is State.RUNNING]),
        "review": ("Awaits your review", "review", tasks.awaiting_review),
        "landing": ("On the way to a merge", "landing", landing),
        "issues": ("Issues that were not admitted", "issue", status.not_admitted),
        "holds": ("Holds", "hold", tasks.holds),
        "budgets": ("Budgets", "budget", sorted(status.budgets, key=lambda each: each.has_room)),
        "quota": ("Quota", "quota", sorted(status.quota, key=lambda each: each.relief_at is None)),
        "limits": ("Limits", "tile", sorted((each for each in status.tiles if each.pool in pools), key=_rank)),
        "repositories": ("Repositories", "repository", by_use),
    }
    # Each pool has lists of its own, so that a busy one hides no other.
    for pool in status.pools:
        whole[f"running-{pool.name}"] = (f"{pool_title(pool.name)}: running", "current_run", pool.current)
        whole[f"waiting-{pool.name}"] = (f"{pool_title(pool.name)}: waiting", "queued_run", pool.queue)
    found = {name: Listing(title, row, items, len(items)) for name, (title, row, items) in whole.items()}
    abandoned = (status.activity.abandoned, status.activity.day.abandoned) if status.activity else ((), 0)
    return found | {
        "queue": Listing("Queue", "queued", tasks._unstuck.jobs, tasks._unstuck.total),
        "abandoned": Listing("Abandoned in the last 24 hours", "abandoned", *abandoned, "tasks?figure=abandoned-day"),
    }


def _rank(tile: Tile) -> tuple[int, ...]:
    """The tasks, the two pools that every store has, and then the busiest of the others."""
    if tile.pool is None or tile.pool in DEFAULT_LIMITS:
        return (0, tile.pool is not None)
    return (1, -(tile.waiting or 0), -tile.count)
