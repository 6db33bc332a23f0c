"""Build definitions, in the keys of the Werkator CI server. Its other keys are known by name alone."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from attrs import evolve, frozen

from .._names import label_problem
from .._refusal import shown
from .node import Node, distinct
from .pools import ALL_EXECUTOR_KEYS

DEFAULT_BUILD = "default"

_KEYS = ("buildCommand", "trigger")
_TRIGGER_KEYS = ("onPush", "branches", "atTimes", "activeWithin", "onPullRequestTarget")


@frozen(kw_only=True)
class Trigger:
    """When a build runs.

    Attributes:
        on_push: On a push to a branch.
        branches: Patterns for the branches that it is limited to.
        at_times: The times of its schedule, as written.
        active_within: Only for branches that changed within this span, as written.
        on_pull_request_target: For a pull request, as a trusted run in the pool "review".
        other_keys: The names of the keys that wipgate does not read.
    """

    on_push: bool = False
    branches: tuple[str, ...] = ()
    at_times: tuple[str, ...] = ()
    active_within: str | None = None
    on_pull_request_target: bool = False
    other_keys: tuple[str, ...] = ()


@frozen(kw_only=True)
class Build:
    """A build definition: its shell `command`, its `trigger`, and the names of the keys that wipgate does not read."""

    command: str | None = None
    trigger: Trigger = Trigger()
    other_keys: tuple[str, ...] = ()


def read_builds(node: Node) -> dict[str, Build]:
    entries = [(name, entry) for name, entry in node.entries() if not _is_leftover_limit(name, entry)]
    distinct(entries)
    for name, entry in entries:
        if problem := label_problem(name):
            entry.fault(f"the name {problem}")
    return {name: _build(entry) for name, entry in entries}


def builds_notes(node: Node) -> Iterator[str]:
    for key in ALL_EXECUTOR_KEYS:
        if _is_leftover_limit(key, node[key]):
            yield f"{node[key].path} is ignored, as Werkator ignores it. That limit is executor.{key}."


def _is_leftover_limit(name: str, entry: Node) -> bool:
    """Werkator once had its limit among the builds, and still starts with a file that has it there."""
    return name in ALL_EXECUTOR_KEYS and entry.is_set and not isinstance(entry.value, Mapping)


def write_builds(builds: Mapping[str, Build]) -> dict[str, Any]:
    return {name: _write_build(build) for name, build in builds.items()}


def with_defaults(builds: Mapping[str, Build]) -> dict[str, Build]:
    """Each definition with the settings that `default` passes on. A trigger is never passed on."""
    base = builds.get(DEFAULT_BUILD, Build())
    return {
        name: evolve(
            build,
            command=build.command or base.command,
            other_keys=tuple(dict.fromkeys(build.other_keys + base.other_keys)),
        )
        for name, build in builds.items()
    }


def _build(node: Node) -> Build:
    if not node.is_set:
        return Build()
    node.record([], _KEYS, shared=True)
    for key in _TRIGGER_KEYS:
        node[key].fault("triggers nothing here; it belongs in trigger")
    command, trigger = node["buildCommand"], node["trigger"]
    return Build(
        command=command.text(_command_problem) if command.is_set else None,
        trigger=_trigger(trigger) if trigger.is_set else Trigger(),
        other_keys=node.other_keys(_KEYS),
    )


def _trigger(node: Node) -> Trigger:
    node.record([], _TRIGGER_KEYS, shared=True)
    age = node["activeWithin"]
    return Trigger(
        on_push=node["onPush"].flag(),
        branches=_texts(node["branches"]),
        at_times=_texts(node["atTimes"]),
        active_within=age.text() if age.is_set and age.value != "" else None,
        on_pull_request_target=node["onPullRequestTarget"].flag(),
        other_keys=node.other_keys(_TRIGGER_KEYS),
    )


def _texts(node: Node) -> tuple[str, ...]:
    return tuple(item.text() for item in node.items()) if node.is_set else ()


def _command_problem(command: object) -> str | None:
    if not isinstance(command, str) or not command.strip():
        return f"must be a command, not {shown(command)}"
    return "must be valid Unicode with no NUL" if re.search(r"[\x00\ud800-\udfff]", command) else None


def _write_build(build: Build) -> dict[str, Any]:
    trigger = build.trigger
    values = (
        trigger.on_push,
        list(trigger.branches),
        list(trigger.at_times),
        trigger.active_within,
        trigger.on_pull_request_target,
    )
    written = {key: value for key, value in zip(_TRIGGER_KEYS, values, strict=True) if value}
    command = {"buildCommand": build.command} if build.command else {}
    return command | {"trigger": written | dict.fromkeys(trigger.other_keys)} | dict.fromkeys(build.other_keys)
