"""The section `task_landing`: what is repaired, and what is merged."""

from collections.abc import Callable, Mapping
from enum import StrEnum, auto
from typing import Any, TypeVar

from attrs import evolve, field, frozen

from .._names import NOTE_BYTES_MAX, label_problem, name_problem, repository_problem
from .._refusal import shown
from .node import Node, distinct, meant

Word = TypeVar("Word", bound=StrEnum)

MAX_ROUNDS = 5
# A repair begins after so long in any case.
SETTLE_SECONDS_MAX = 15 * 60


class RepairKind(StrEnum):
    """What may begin a repair: a failed check, a request for changes, or a conflict with the base."""

    CHECKS = auto()
    REVIEW = auto()
    CONFLICT = auto()


class MergeWhen(StrEnum):
    """When `work` merges: never, once the checks have passed and a writer has approved, or on the checks alone."""

    NEVER = auto()
    APPROVED = auto()
    GREEN = auto()


class MergeMethod(StrEnum):
    """How a request is merged: with a merge commit, or as one commit."""

    MERGE = auto()
    SQUASH = auto()


@frozen(kw_only=True)
class LandingSettings:
    """The section `task_landing`. It holds at once for all tasks, also those in flight.

    Attributes:
        repair: What begins a round. None is everything for a task with a workspace, and nothing for any other.
        max_rounds: After so many further rounds, for reviews and repairs together, a task is escalated.
        checks: The names of the checks that count. None is all that report, and merges nothing.
        reviewers: Bots whose reviews are heard, though they approve nothing.
        settle_seconds: A repair waits until no comment is newer than this.
        merge: When `work` merges.
        merge_method: How it does.
        repositories: By `owner/name` in lower case, the fields that differ there.
    """

    repair: tuple[RepairKind, ...] | None = None
    max_rounds: int = MAX_ROUNDS
    checks: tuple[str, ...] | None = None
    reviewers: tuple[str, ...] = ()
    settle_seconds: float = 60.0
    merge: MergeWhen = MergeWhen.NEVER
    merge_method: MergeMethod = MergeMethod.MERGE
    repositories: Mapping[str, Mapping[str, Any]] = field(factory=dict, hash=False)

    def of(self, repository: str | None) -> "LandingSettings":
        """As they hold in that repository."""
        return evolve(self, **self.repositories.get(repository or "", {}), repositories={})


def read_landing(node: Node) -> LandingSettings:
    node.record([], [*_READERS, "repositories"])
    entries = distinct(node["repositories"].entries())
    for name, entry in entries.items():
        entry.record([], _READERS)
        if name == "*":
            entry.fault("is not needed; the keys of task_landing itself hold for every repository")
        elif problem := repository_problem(name):
            entry.fault(f"the name {problem}")
    settings = LandingSettings(**_given(node), repositories={name: _given(entry) for name, entry in entries.items()})
    _need_checks(node, settings)
    for name, entry in entries.items():
        if entry["merge"].present or entry["checks"].present:
            _need_checks(entry, settings.of(name))
    return settings


def write_landing(settings: LandingSettings) -> dict[str, Any]:
    """A `repair` that was left out stays out, since writing it means more than its default."""
    own = {key: getattr(settings, key) for key in _READERS if key != "repair" or settings.repair is not None}
    return _written(own) | {"repositories": {name: _written(each) for name, each in settings.repositories.items()}}


def _given(node: Node) -> dict[str, Any]:
    return {key: read(node[key]) for key, read in _READERS.items() if node[key].present}


def _written(fields: Mapping[str, Any]) -> dict[str, Any]:
    def plain(value: Any) -> Any:
        return list(map(str, value)) if isinstance(value, tuple) else str(value) if isinstance(value, str) else value

    return {key: plain(value) for key, value in fields.items()}


def _need_checks(node: Node, settings: LandingSettings) -> None:
    if settings.merge is not MergeWhen.NEVER and settings.checks is None:
        node.fault(
            f"merge: {settings.merge} needs the key checks, since a check that has not reported yet looks like none; "
            "list those that must pass, or write [] if there is no CI"
        )


def _one_of(words: type[Word]) -> Callable[[Node], Word]:
    def read(node: Node) -> Word:
        if node.value in tuple(words):
            return words(str(node.value))
        *others, last = words
        near = meant(node.value, words) if isinstance(node.value, str) else None
        hint = f"; did you mean {near}?" if near else ""
        node.fault(f"must be {', '.join(others)} or {last}, not {shown(node.value)}{hint}")
        return others[0]

    return read


def _each(read: Callable[[Node], Any]) -> Callable[[Node], tuple[Any, ...]]:
    return lambda node: tuple(dict.fromkeys(map(read, node.items())))


def _check_name(node: Node) -> str:
    return node.text(lambda name: name_problem(name, NOTE_BYTES_MAX))


def _checks(node: Node) -> tuple[str, ...] | None:
    if not node.is_set:
        return None
    names = _each(_check_name)(node)
    # YAML cuts the name of a matrix's job, such as test (3.11, linux), at its comma.
    opened = next((name for name in names if name.count("(") > name.count(")")), None)
    if opened and any(name.count("(") < name.count(")") for name in names):
        node.fault(f"has {shown(opened)}, which looks cut at a comma; put the whole name in quotes")
    return names


def _reviewer(node: Node) -> str:
    if (login := node.text(label_problem)).startswith("@"):
        node.fault(f"must be a login with no @; write {shown(login[1:])}")
    return login


_READERS: Mapping[str, Callable[[Node], Any]] = {
    "repair": _each(_one_of(RepairKind)),
    "max_rounds": Node.threshold,
    "checks": _checks,
    "reviewers": _each(_reviewer),
    "settle_seconds": lambda node: node.seconds(SETTLE_SECONDS_MAX, zero=True),
    "merge": _one_of(MergeWhen),
    "merge_method": _one_of(MergeMethod),
}
