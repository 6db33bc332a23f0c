"""The options of the freshness runner. A file, a scheduler's parameters and the command line are read alike."""

import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from attrs import asdict, frozen

from .._names import label_problem, name_problem, repository_problem
from .._refusal import shown
from .._time import parse_span
from .node import Node

SECONDS_MAX = 7 * 86_400
PATH_BYTES_MAX = 4096
SLUG = "{slug}"
FORGES = ("github", "gitea")

_URL = re.compile(r"(?i)https?://[^\s/@?#]+(/[^\s?#]*)?")
_HUB_PATH = re.compile(r"/(?!/)[A-Za-z0-9_.~/%=&?-]*")


@frozen(kw_only=True)
class HubPaths:
    """Where a hub answers, below its `api_base`. `{slug}` stands for the hub's name of a repository.

    Attributes:
        identity: Says whether the hub is the primary, and its label.
        repositories: Lists the repositories.
        snapshot: Says when one repository was last synced.
        reconcile: Brings one repository to a commit.
    """

    identity: str = "/state/health"
    repositories: str = "/repos/"
    snapshot: str = "/repos/{slug}/snapshot"
    reconcile: str = "/repos/{slug}/reconcile"


@frozen(kw_only=True)
class Freshness:
    """The section `freshness` of a configuration, as `Config.freshness` has it. None is a key that was not given.

    Attributes:
        limit: How many repositories a fire may reconcile.
        max_seconds: How long a fire may take.
        check_limit: How many heads a fire may read, to pass over unchanged repositories. `limit` by default.
        dry_run: Whether a fire only plans, and writes nothing.
        forge_base: The forge's web address.
        forge: Its kind, `github` or `gitea`. By default `github` for github.com, and else `gitea`.
        forge_owner: The user or organization whose repositories are kept fresh.
        token_file: A file that holds the forge's token.
        mirror: The target, if it is a folder of bare repositories.
        command: With a mirror, a program and its arguments to run on each new commit.
        api_base: The target's URL, if it is a hub.
        hub_paths: Where that hub answers.
        expected_instance_label: The label that the target must have.
        receipts_path: The file of receipts.
        definition_id: The job's name in its receipts.
        definition_version: The job's version. A new one has every repository reconciled again.
        fire_id: A fire's name in its receipts. By default each fire makes its own.
        redo: Repositories to reconcile first, even if they are unchanged.
        sla: How young a success must be for a repository to count as fresh, such as `48h`.
    """

    limit: int | None = None
    max_seconds: float | None = None
    check_limit: int | None = None
    dry_run: bool | None = None
    forge_base: str | None = None
    forge: str | None = None
    forge_owner: str | None = None
    token_file: str | None = None
    mirror: str | None = None
    command: tuple[str, ...] | None = None
    api_base: str | None = None
    hub_paths: HubPaths | None = None
    expected_instance_label: str | None = None
    receipts_path: str | None = None
    definition_id: str | None = None
    definition_version: str | None = None
    fire_id: str | None = None
    redo: tuple[str, ...] | None = None
    sla: str | None = None


def read_freshness(node: Node) -> Freshness:
    node.record([], _READERS)
    if node["mirror"].is_set and node["api_base"].is_set:
        node["mirror"].fault("cannot stand beside a hub's address; a job has one target")
    return Freshness(**{key: read(node[key]) for key, read in _READERS.items() if node[key].is_set})


def write_freshness(options: Freshness) -> dict[str, Any]:
    given = asdict(options, filter=lambda _, value: value is not None)
    return {key: list(value) if isinstance(value, tuple) else value for key, value in given.items()}


def read_path(node: Node) -> str:
    return node.text(lambda path: name_problem(path, PATH_BYTES_MAX))


def _url_problem(url: object) -> str | None:
    # The value is not shown, since it may hold a password.
    if isinstance(url, str) and _URL.fullmatch(url):
        return None
    return "must be an http or https URL with no user, password or query"


def _forge_problem(kind: object) -> str | None:
    return None if kind in FORGES else f"must be {' or '.join(FORGES)}, not {shown(kind)}"


def _owner_problem(owner: object) -> str | None:
    if isinstance(owner, str) and not repository_problem(f"{owner}/name"):
        return None
    return f"must be a user's or an organization's name, not {shown(owner)}"


def _span_problem(span: object) -> str | None:
    return None if parse_span(span) else f"must be a span of time such as 48h, 90m or 7d, not {shown(span)}"


def _argument_problem(argument: object) -> str | None:
    if not isinstance(argument, str):
        return f"must be text, not {shown(argument)}"
    return "must have no NUL in it" if "\0" in argument else None


def _command(node: Node) -> tuple[str, ...]:
    if node.value in ([], ()):
        node.fault("names no program; list it and its arguments, or leave the key out")
    return tuple(item.text(_argument_problem) for item in node.items())


def _hub_paths(node: Node) -> HubPaths:
    defaults = asdict(HubPaths())
    node.record([], defaults)

    def path(key: str) -> str:
        def problem(text: object) -> str | None:
            if not isinstance(text, str) or not _HUB_PATH.fullmatch(text.replace(SLUG, "x")):
                return f"must be a path such as {defaults[key]}, not {shown(text)}"
            # A reconciliation that names no repository would be a sweep.
            if (SLUG in text) != (SLUG in defaults[key]):
                return f"must {'not ' if SLUG in text else ''}have {SLUG} in it"
            return None

        return node[key].text(problem)

    return HubPaths(**{key: path(key) for key in defaults if node[key].is_set})


_READERS: Mapping[str, Callable[[Node], Any]] = {
    "limit": Node.threshold,
    "max_seconds": partial(Node.seconds, most=SECONDS_MAX),
    "check_limit": Node.threshold,
    "dry_run": Node.flag,
    "forge_base": partial(Node.text, problem_of=_url_problem),
    "forge": partial(Node.text, problem_of=_forge_problem),
    "forge_owner": partial(Node.text, problem_of=_owner_problem),
    "token_file": read_path,
    "mirror": read_path,
    "command": _command,
    "api_base": partial(Node.text, problem_of=_url_problem),
    "hub_paths": _hub_paths,
    "expected_instance_label": partial(Node.text, problem_of=label_problem),
    "receipts_path": read_path,
    "definition_id": partial(Node.text, problem_of=label_problem),
    "definition_version": partial(Node.text, problem_of=label_problem),
    "fire_id": partial(Node.text, problem_of=label_problem),
    "redo": lambda node: tuple(item.text(repository_problem).lower() for item in node.items()),
    "sla": partial(Node.text, problem_of=_span_problem),
}
