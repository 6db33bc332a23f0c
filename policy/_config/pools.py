"""The limits of the pools. `executor` has the keys of the Werkator CI server, and shares its section with it."""

import re
from collections.abc import Mapping
from typing import Any

from attrs import field, frozen

from .._refusal import shown
from .node import Node, distinct

CI = "ci"
REVIEW = "review"

EXECUTOR_KEYS = {
    CI: ("maxConcurrent", "maxConcurrentPerRepository"),
    REVIEW: ("maxConcurrentPullRequestTargets", "maxConcurrentPullRequestTargetsPerRepository"),
}
ALL_EXECUTOR_KEYS = [key for keys in EXECUTOR_KEYS.values() for key in keys]

_POOL_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}")


@frozen
class PoolLimit:
    """The slots of a pool.

    Attributes:
        global_: Over all repositories.
        per_repository: The most that one repository may hold. None lets it hold all.
    """

    global_: int
    per_repository: int | None = field(default=None, kw_only=True)


def read_executor(node: Node) -> dict[str, int]:
    node.record([], ALL_EXECUTOR_KEYS, shared=True)
    return {key: node[key].threshold() for key in ALL_EXECUTOR_KEYS if node[key].present}


def read_pools(node: Node) -> dict[str, PoolLimit]:
    entries = node.entries()
    for name, entry in entries:
        if not _POOL_NAME.fullmatch(name):
            entry.fault(
                "the name must be at most 64 letters, digits, '_', '.' and '-', and start with a letter or a digit"
            )
        elif keys := EXECUTOR_KEYS.get(name.lower()):
            entry.fault(f"{shown(name)} is built in; its limits are executor.{keys[0]} and executor.{keys[1]}")
    return {name: _limit(entry) for name, entry in distinct(entries).items()}


def write_pools(pools: Mapping[str, PoolLimit]) -> dict[str, Any]:
    return {
        name: {"global": limit.global_} | ({"per_repository": limit.per_repository} if limit.per_repository else {})
        for name, limit in pools.items()
    }


def _limit(node: Node) -> PoolLimit:
    node.record(["global"], ["per_repository"])
    each = node["per_repository"]
    return PoolLimit(node["global"].threshold(), per_repository=each.threshold() if each.present else None)
