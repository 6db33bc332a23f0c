"""Selecting a new configuration in place of the one in force."""

from collections.abc import Iterator, Sequence
from typing import Any

from attrs import frozen
from returns.result import Result, Success

from .._refusal import Refusal, refuse
from .._wire import Versioned
from .budgets import kind_problems
from .config import Config, declared, roster_of, to_document
from .node import child_path

# These are written even if nobody gave them. Any other empty list was given, and may mean much, as `checks: []` does.
_EMPTY_BY_DEFAULT = ("backpressure.exceptions", "task_landing.reviewers")


@frozen
class SettingChange:
    """A setting that differs between two revisions, by the `path` of its key. None is one that is not there."""

    path: str
    before: Any
    after: Any


@frozen
class Revision(Versioned):
    """The configuration that `Gate.configure` left in force.

    Attributes:
        revision: Its number, which stays the same if nothing changed.
        changes: How it differs from the one before.
        limits_tasks: Whether it has a `backpressure` section.
    """

    revision: int
    changes: tuple[SettingChange, ...]
    limits_tasks: bool


def combine(sources: Sequence[tuple[str, Config]]) -> Result[Config, Refusal]:
    sections: dict[str, Any] = {}
    origins: dict[str, str] = {}
    for source, config in sources:
        for name, section in declared(config).items():
            if name in origins:
                return refuse("duplicate_section", f"Both {origins[name]} and {source} declare {name}; keep it in one.")
            sections[name], origins[name] = section, source
    return Success(Config(**sections))


def revise(number: int, current: Config | None, new: Config, *, allow_removal: bool) -> Result[Revision, Refusal]:
    """The revision that follows `number`, which is 0 in a new store. The same configuration again is no revision."""
    limits_tasks = new.backpressure is not None
    # The roster may be in another file, so this cannot be told from one document.
    if problem := next(kind_problems(new.task_budgets or (), [kind.name for kind in roster_of(new)]), None):
        return refuse("unknown_kind", problem)
    if current == new:
        return Success(Revision(number, (), limits_tasks))
    current = current or Config()
    dropped = [name for name in declared(current) if name not in declared(new)]
    if dropped and not allow_removal:
        return refuse(
            "section_removed",
            f"This would drop {' and '.join(dropped)}, which is in force. "
            "Name every configuration file in one call, or allow the removal.",
        )
    return Success(Revision(number + 1, differences(current, new), limits_tasks))


def differences(before: Config | None, after: Config) -> tuple[SettingChange, ...]:
    return tuple(_changes("", to_document(before or Config()), to_document(after)))


def _changes(path: str, before: Any, after: Any) -> Iterator[SettingChange]:
    # The version of a format is no setting.
    if (
        before == after
        or (path in _EMPTY_BY_DEFAULT and not before and not after)
        or path == "backpressure.schema_version"
    ):
        return
    if not isinstance(before, dict) and not isinstance(after, dict):
        yield SettingChange(path, before, after)
        return
    before, after = before or {}, after or {}
    for key in {**before, **after}:
        yield from _changes(child_path(path, key), before.get(key), after.get(key))
