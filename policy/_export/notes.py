"""Notes on the settings that a workflow cannot express."""

from collections.abc import Iterator, Mapping
from typing import Any
from unicodedata import category

from .._config import Build, Node
from .syntax import EXPRESSION, WERKATOR_COMMAND


def file_notes(document: Mapping[str, Any], runs_on: str) -> Iterator[str]:
    yield "How many builds and reviews run at once is up to the runners: a workflow has no pools."
    yield "A concurrency group may keep only the newest waiting run (GitHub's does), where wipgate queues every head."
    yield "Forgejo before 14.0 ignores the concurrency block."
    yield f"The jobs need a runner with the label {runs_on}, unless you export with another."
    yield "The runner needs bash. Unlike Werkator, it stops at the first command that fails, also within a pipe."
    root = Node.root(document)
    limits = [root["executor"][key] for key in root["executor"].other_keys(())]
    yield from _not_converted(
        [*limits, *(root[key] for key in root.other_keys(("builds", "executor", "schema_version")))]
    )


def definition_notes(build: Build, node: Node, default: Node) -> Iterator[str]:
    command = build.command or ""
    if not command:
        yield f"The definition has no buildCommand, so Werkator's default runs: {WERKATOR_COMMAND}"
    if EXPRESSION in command:
        yield "The command is quoted for eval, so that Actions does not take a part of it for an expression."
    if unseen := sorted({each for each in command if category(each) == "Zs" and each != " "}):
        codes = ", ".join(f"U+{ord(each):04X}" for each in unseen)
        yield f"The command has {codes}, which looks like a space, but a shell does not split words at it."
    settings = [node[key] if node[key].present else default[key] for key in build.other_keys]
    selectors = ["activeWithin"] if build.trigger.active_within else []
    yield from _not_converted([*(node["trigger"][key] for key in (*selectors, *build.trigger.other_keys)), *settings])


def review_notes(build: Build) -> Iterator[str]:
    yield "The base is checked out. The head is untrusted: read it as data, and run nothing from it."
    yield "Forgejo reports a draft that becomes ready as an edit, so any edit of a ready pull request starts a review."
    if build.trigger.branches:
        yield "The branch filter applies to the pull request's base branch."


def ci_notes(build: Build) -> Iterator[str]:
    if build.trigger.at_times:
        yield "A schedule runs on the default branch alone, whichever branches the definition selects."
    elif not build.trigger.on_push:
        yield "The definition has neither onPush nor atTimes, so the workflow starts only by hand."
        if build.trigger.branches:
            yield "Not converted: trigger.branches, since a start by hand takes any branch."


def _not_converted(nodes: list[Node]) -> Iterator[str]:
    return (f"Not converted: {node.path}." for node in nodes)
