"""The status as a page."""

from collections.abc import Sequence
from datetime import UTC

from wipgate.policy._pools import DEFAULT_LIMITS
from wipgate.policy._status import Status, Tile, level

from .._errors import WipgateError
from .._extras import require_extra
from .._messages import freshness, pools, tasks
from .bars import ages, timeline
from .page import WebPage, render

ROWS_SHOWN = 24
OTHER_POOLS_SHOWN = 8


def dashboard(status: Status, refresh_seconds: int | None = None) -> WebPage:
    require_extra("web")
    return render(
        "dashboard",
        refresh_seconds=refresh_seconds,
        status=status,
        observed_at=status.observed_at.astimezone(UTC),
        tiles=_shown_tiles(status.tiles),
        current=[run for pool in status.pools for run in pool.current],
        queues=[pool for pool in status.pools if pool.queue],
        waiting=sum(len(pool.queue) for pool in status.pools),
        timeline=timeline(status.recent_runs, status.observed_at),
        ages_of=ages,
        rows=ROWS_SHOWN,
        level=level,
        task_words=tasks,
        pool_words=pools,
        freshness_words=freshness,
    )


def unavailable(error: WipgateError, refresh_seconds: int) -> WebPage:
    """The same template, so that an open page can turn from one into the other."""
    return render("dashboard", refresh_seconds=refresh_seconds, status=None, error=str(error))


def _shown_tiles(all_tiles: Sequence[Tile]) -> list[Tile]:
    """Of many pools, the busiest."""
    others = [tile for tile in all_tiles if tile.pool is not None and tile.pool not in DEFAULT_LIMITS]
    left_out = set(sorted(others, key=lambda tile: (tile.waiting, tile.count), reverse=True)[OTHER_POOLS_SHOWN:])
    return [tile for tile in all_tiles if tile not in left_out]
