"""A run within another's command, which may be waiting for it."""

from collections.abc import Collection

from .lifecycle import Entry, Pool, starting


def waits_for_ancestors(pool: Pool, lease: str, ancestors: Collection[str]) -> list[Entry]:
    """The holders that a waiter runs within, if it would still wait once all others had had their turn."""
    holders = [each for each in pool.holders if each.lease in ancestors]
    waiters = list(pool.waiters)
    while any(each.lease == lease for each in waiters):
        if not (done := set(starting(pool._replace(holders=holders, waiters=waiters)))):
            return holders
        waiters = [each for each in waiters if each not in done]
    return []
