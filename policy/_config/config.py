"""The whole configuration: its sections, from a document and back to one."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from attrs import asdict, field, frozen
from returns.result import Failure, Result, Success

from .._capacity import Backpressure
from .._refusal import failure, shown
from .backpressure import read_backpressure, write_backpressure
from .budgets import Budget, read_budgets, write_budgets
from .builds import Build, builds_notes, read_builds, write_builds
from .freshness import Freshness, read_freshness, read_path, write_freshness
from .landing import MAX_ROUNDS, LandingSettings, read_landing, write_landing
from .node import Fault, Node, meant
from .pools import ALL_EXECUTOR_KEYS, PoolLimit, read_executor, read_pools, write_pools
from .queue import QueueSettings, read_queue
from .roster import WorkerKind, read_roster, roster_notes, write_roster

CONFIG_VERSION = 9
DEFAULT_ROSTER = (WorkerKind("default"),)


@frozen(kw_only=True)
class Config:
    """A valid configuration, as `parse_config` gives it. A section that was not declared is None.

    Attributes:
        backpressure: The limits on tasks.
        worker_kinds: The roster, in order of preference.
        executor: The limits of the pools "ci" and "review", by their keys in the file.
        pools: The limits of further pools, by lower-case name.
        builds: The build definitions, by name.
        freshness: The job that keeps derived data fresh.
        freshness_receipts_path: Where that job's receipts are.
        task_queue: How often the queue tries a job.
        task_budgets: The limits on starts, jobs, cost and tokens.
        task_landing: What is repaired, and what is merged.
    """

    backpressure: Backpressure | None = None
    worker_kinds: tuple[WorkerKind, ...] | None = None
    executor: Mapping[str, int] | None = field(default=None, hash=False)
    pools: Mapping[str, PoolLimit] | None = field(default=None, hash=False)
    builds: Mapping[str, Build] | None = field(default=None, hash=False)
    freshness: Freshness | None = None
    freshness_receipts_path: str | None = None
    task_queue: QueueSettings | None = None
    task_budgets: tuple[Budget, ...] | None = None
    task_landing: LandingSettings | None = None

    def _write(self) -> dict[str, Any]:
        return to_document(self)

    @staticmethod
    def _read(wire: Any) -> "Config":
        config = parse_config(wire)
        if isinstance(config, Failure):
            raise ValueError(str(config.failure()[0]))
        return config.unwrap()


class _Section(NamedTuple):
    read: Callable[[Node], Any]
    write: Callable[[Any], Any]


SECTIONS: Mapping[str, _Section] = {
    "backpressure": _Section(read_backpressure, write_backpressure),
    "worker_kinds": _Section(read_roster, write_roster),
    "executor": _Section(read_executor, dict),
    "pools": _Section(read_pools, write_pools),
    "builds": _Section(read_builds, write_builds),
    "freshness": _Section(read_freshness, write_freshness),
    "freshness_receipts_path": _Section(read_path, str),
    "task_queue": _Section(read_queue, asdict),
    "task_budgets": _Section(read_budgets, write_budgets),
    "task_landing": _Section(read_landing, write_landing),
}


def parse_config(document: Mapping[str, Any]) -> Result[Config, tuple[Fault, ...]]:
    """Read a configuration from plain data, such as parsed YAML. Other tools' top-level keys are ignored.

    Returns:
        A `Success` with the `Config`, or a `Failure` with every `Fault`.

    Example:
        >>> from wipgate.policy import parse_config
        >>> parse_config({"pools": {"gpu": {"global": 2}}}).unwrap().pools
        {'gpu': PoolLimit(global_=2, per_repository=None)}
        >>> print(*parse_config({"pools": {"gpu": {}}}).failure())
        pools.gpu: needs the key global
    """
    if not isinstance(document, Mapping):
        return _no_mapping(document)
    root = Node.root(document)
    root.record([], ["schema_version", *SECTIONS], shared=True)
    if root["backpressure"].present:
        root["schema_version"].version(CONFIG_VERSION)
        if not root["schema_version"].present:
            root.fault(f"needs schema_version: {CONFIG_VERSION} beside backpressure")
    _refuse_misplaced(root)
    config = Config(**{name: section.read(root[name]) for name, section in SECTIONS.items() if root[name].present})
    return failure(tuple(root.faults)) if root.faults else Success(config)


def parse_builds(document: Mapping[str, Any]) -> Result[tuple[Mapping[str, Build], list[str]], tuple[Fault, ...]]:
    """A repository's own file: its builds, and the limits in it, which are ignored. Only the instance sets those."""
    if not isinstance(document, Mapping):
        return _no_mapping(document)
    root = Node.root(document)
    limits = [root["backpressure"], root["pools"], *(root["executor"][key] for key in ALL_EXECUTOR_KEYS)]
    builds = {key: value for key, value in document.items() if isinstance(key, str) and meant(key, ["builds"])}
    return parse_config(builds).map(
        lambda config: (config.builds or {}, [each.path for each in limits if each.present])
    )


def config_notes(document: Mapping[str, Any]) -> list[str]:
    """What a valid document has that looks like a setting, and has no effect."""
    root = Node.root(document)
    return [*roster_notes(root), *builds_notes(root["builds"])]


def _refuse_misplaced(root: Node) -> None:
    """What could pass for another tool's key, but was meant as a limit."""
    if root["global"]["in_flight"].present:
        root["global"].fault("limits nothing here; it belongs in backpressure")
    if root["in_flight"].present:
        root["in_flight"].fault("limits nothing here; it belongs in backpressure.global")
    for wrapper in (root["wipgate"], root["tool"]["wipgate"]):
        if any(wrapper[name].present for name in SECTIONS):
            wrapper.fault("limits nothing here; its sections belong at the top level")
    for key in root.other_keys(SECTIONS):
        section, dot, _ = key.partition(".")
        if dot and section in SECTIONS:
            root[key].fault(f"limits nothing as one key; nest its parts, under {section}")
        elif limit := meant(key, ALL_EXECUTOR_KEYS):
            root[key].fault(f"limits nothing here; did you mean executor.{limit}?")


def _no_mapping(document: object) -> Result[Any, tuple[Fault, ...]]:
    return failure((Fault("", f"must be a mapping of sections, not {shown(document)}"),))


def roster_of(config: Config) -> Sequence[WorkerKind]:
    return config.worker_kinds or DEFAULT_ROSTER


def max_rounds_of(config: Config | None, repository: str | None) -> int:
    return config.task_landing.of(repository).max_rounds if config and config.task_landing else MAX_ROUNDS


def declared(config: Config) -> dict[str, Any]:
    return {name: section for name in SECTIONS if (section := getattr(config, name)) is not None}


def to_document(config: Config) -> dict[str, Any]:
    """What `parse_config` reads back as the same configuration."""
    sections = {name: SECTIONS[name].write(section) for name, section in declared(config).items()}
    return {"schema_version": CONFIG_VERSION, **sections}
