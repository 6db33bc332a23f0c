"""Build definitions as Forgejo Actions workflows."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from attrs import field, frozen
from returns.result import Result, Success

from .._config import DEFAULT_BUILD, Build, Fault, Node, parse_builds, with_defaults
from .._refusal import failure, shown
from .notes import ci_notes, definition_notes, file_notes, review_notes
from .syntax import WERKATOR_COMMAND, branch_filter, crons, inert, safe_name, script, trigger_problems


@frozen(kw_only=True)
class Workflow:
    definition: str
    file_name: str
    document: Mapping[str, Any] = field(hash=False)
    notes: tuple[str, ...]


@frozen(kw_only=True)
class Export:
    """`notes` hold for every workflow. A note is one printable line."""

    workflows: tuple[Workflow, ...]
    notes: tuple[str, ...]


def export_workflows(document: Mapping[str, Any], *, runs_on: str) -> Result[Export, tuple[Fault, ...]]:
    """The workflows for the `builds` of a configuration, or all that stands in their way."""
    return parse_builds(document).bind(lambda parsed: _export(document, parsed[0], runs_on))


def _export(
    document: Mapping[str, Any], builds: Mapping[str, Build], runs_on: str
) -> Result[Export, tuple[Fault, ...]]:
    section = Node.root(document)["builds"]
    faults: list[Fault] = []
    by_file: dict[str, Workflow] = {}
    exported = {name: build for name, build in with_defaults(builds).items() if not _is_only_a_base(name, build)}
    if not exported:
        faults.append(Fault("builds", "has nothing to export; define a build with a buildCommand and a trigger"))
    for name, build in exported.items():
        node = section[name]
        if found := list(_faults(build, node.path)):
            faults.extend(found)
            continue
        for workflow in _workflows(name, build, list(definition_notes(build, node, section[DEFAULT_BUILD])), runs_on):
            # Concurrency groups and some file systems ignore letter case.
            other = by_file.setdefault(workflow.file_name.lower(), workflow)
            if other is not workflow:
                clash = f"would share the file {workflow.file_name} with {shown(other.definition)}; rename one"
                faults.append(Fault(node.path, clash))
    if faults:
        return failure(tuple(faults))
    return Success(Export(workflows=tuple(by_file.values()), notes=_lines(file_notes(document, runs_on))))


def _is_only_a_base(name: str, build: Build) -> bool:
    return name == DEFAULT_BUILD and not (_runs_as_ci(build) or build.trigger.on_pull_request_target)


def _runs_as_ci(build: Build) -> bool:
    return build.trigger.on_push or bool(build.trigger.at_times)


def _faults(build: Build, path: str) -> Iterator[Fault]:
    for place, problem in trigger_problems(build.trigger):
        yield Fault(f"{path}.trigger.{place}", problem)


def _workflows(name: str, build: Build, notes: list[str], runs_on: str) -> Iterator[Workflow]:
    """A review that is also pushed or scheduled gets two, because its runs then check out and queue differently."""
    stem = safe_name(name)
    is_review = build.trigger.on_pull_request_target
    kinds = [(stem, name, _review, review_notes)] if is_review else [(stem, name, _ci, ci_notes)]
    if is_review and _runs_as_ci(build):
        kinds.append((f"{stem}-ci", f"{name} (CI)", _ci, ci_notes))
    for file_stem, title, body, own_notes in kinds:
        yield Workflow(
            definition=name,
            file_name=f"{file_stem}.yml",
            document={"name": inert(title), **body(stem, build, runs_on)},
            notes=_lines([*own_notes(build), *notes]),
        )


def _review(stem: str, build: Build, runs_on: str) -> dict[str, Any]:
    event = {"types": ["opened", "synchronize", "reopened", "edited"]}
    if build.trigger.branches:
        event["branches"] = branch_filter(build.trigger.branches)
    number = "${{ github.event.pull_request.number }}"
    job = {
        "if": "${{ !github.event.pull_request.draft }}",
        "runs-on": runs_on,
        "env": {
            "WIPGATE_PULL_REQUEST": number,
            "WIPGATE_HEAD": "${{ github.event.pull_request.head.sha }}",
            "branch": "${{ github.event.pull_request.base.ref }}",
        },
        "steps": _steps(build, ref="${{ github.event.pull_request.base.sha }}"),
    }
    return {
        "on": {"pull_request_target": event},
        "concurrency": _queue(f"pr-target-{stem}-{number}"),
        "jobs": {"review": job},
    }


def _ci(stem: str, build: Build, runs_on: str) -> dict[str, Any]:
    events: dict[str, Any] = {}
    if build.trigger.on_push:
        # Without a branch filter, a pushed tag would start it too.
        events["push"] = {"branches": branch_filter(build.trigger.branches)}
    if build.trigger.at_times:
        events["schedule"] = [{"cron": cron} for cron in crons(build.trigger.at_times)]
    return {
        "on": events or {"workflow_dispatch": {}},
        "concurrency": _queue(f"ci-{stem}-" + "${{ github.ref }}"),
        "jobs": {"build": {"runs-on": runs_on, "env": {"branch": "${{ github.ref_name }}"}, "steps": _steps(build)}},
    }


def _queue(group: str) -> dict[str, Any]:
    return {"group": group, "cancel-in-progress": False}


def _steps(build: Build, **checkout: str) -> list[dict[str, Any]]:
    return [
        {"uses": "actions/checkout@v4", "with": {**checkout, "persist-credentials": False}},
        {"run": script(build.command or WERKATOR_COMMAND), "shell": "bash"},
    ]


def _lines(notes: Iterable[str]) -> tuple[str, ...]:
    return tuple(map(inert, notes))
