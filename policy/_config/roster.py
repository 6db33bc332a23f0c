"""The section `worker_kinds`."""

from collections.abc import Iterator
from typing import Any

from attrs import frozen

from .._names import label_problem
from .._refusal import shown
from .node import Node


@frozen
class WorkerKind:
    """A kind of worker in the roster. Kinds in one `window_group` share one account's quota."""

    name: str
    window_group: str | None = None


def read_roster(node: Node) -> tuple[WorkerKind, ...]:
    kinds: dict[str, WorkerKind] = {}
    for item in node.items():
        item.record(["name"], ["window_group"], shared=True)
        name, group = item["name"].text(label_problem), item["window_group"]
        if name and name in kinds:
            item["name"].fault(f"{shown(name)} is in the roster already; keep one")
        kinds[name] = WorkerKind(name, group.text(label_problem) if group.is_set and group.value != "" else None)
    if node.value in ([], ()):
        node.fault("names no kind; list one, or leave the section out")
    return tuple(kinds.values())


def roster_notes(root: Node) -> Iterator[str]:
    """A foreman's `agents` are live workers and no kinds, and other tools use the word too, so they are not read."""
    if root["schema_version"].present and root["agents"].is_set and not root["worker_kinds"].present:
        yield "agents is ignored. It is a foreman's roster up to schema 6; to plan with it, list it under worker_kinds."


def write_roster(kinds: tuple[WorkerKind, ...]) -> list[dict[str, Any]]:
    return [{"name": kind.name} | ({"window_group": kind.window_group} if kind.window_group else {}) for kind in kinds]
