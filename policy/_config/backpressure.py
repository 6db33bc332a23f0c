"""The section `backpressure`: the limits on tasks."""

from typing import Any

from attrs import asdict

from .._capacity import ANY_REPOSITORY, Backpressure, CapacityException, Limit
from .._names import name_problem, repository_problem
from .._refusal import shown
from .node import Node, distinct

BLOCK_VERSION = 1


def read_backpressure(block: Node) -> Backpressure:
    block.record(["schema_version", "global", "repositories", "exceptions", "rationale"])
    block["schema_version"].version(BLOCK_VERSION)
    return Backpressure(
        _limit(block["global"]),
        _repositories(block["repositories"]),
        _exceptions(block["exceptions"]),
        block["rationale"].text(),
    )


def write_backpressure(limits: Backpressure) -> dict[str, Any]:
    return {
        "schema_version": BLOCK_VERSION,
        "global": asdict(limits.global_),
        "repositories": {name: asdict(limit) for name, limit in limits.repositories.items()},
        "exceptions": [{"task": task, **asdict(exception)} for task, exception in limits.exceptions.items()],
        "rationale": limits.rationale,
    }


def _limit(node: Node) -> Limit:
    node.record(["in_flight", "integration"])
    return Limit(node["in_flight"].threshold(), node["integration"].threshold())


def _repositories(node: Node) -> dict[str, Limit]:
    entries = node.entries()
    for name, entry in entries:
        if name != ANY_REPOSITORY and (problem := repository_problem(name)):
            entry.fault(f"the name {problem}")
    return {name: _limit(entry) for name, entry in distinct(entries).items()}


def _exceptions(node: Node) -> dict[str, CapacityException]:
    exceptions: dict[str, CapacityException] = {}
    for item in node.items():
        item.record(["task", "until", "reason"])
        task = item["task"].text(name_problem)
        if task and task in exceptions:
            item["task"].fault(f"{shown(task)} has an exception already; keep one")
        exceptions[task] = CapacityException(item["until"].instant(), item["reason"].text())
    return exceptions
