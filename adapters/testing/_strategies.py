"""Limits and snapshots, drawn by hypothesis."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from returns.pipeline import is_successful

from wipgate.policy import Config, Snapshot, parse_config

from .._lazy import lazy_modules

# wipgate does not depend on hypothesis. Only those who ask for a strategy need it.
if TYPE_CHECKING:
    from hypothesis import strategies
else:
    (strategies,) = lazy_modules("hypothesis", "strategies")

# Few names and low limits, so that a drawn snapshot often meets a drawn limit.
_TASKS = tuple(f"t-{number}" for number in range(1, 13))
_REPOSITORIES = ("acme/api", "acme/web", "acme/ops")


def limits(*, repositories: Sequence[str] = _REPOSITORIES) -> "strategies.SearchStrategy[Config]":
    """A strategy for configurations that have only `backpressure`, with up to 6 tasks in flight and 4 in integration.

    Args:
        repositories: Those that may get limits of their own, as may "*".
    """
    limit = strategies.fixed_dictionaries(
        {"in_flight": strategies.integers(1, 6), "integration": strategies.integers(1, 4)}
    )
    by_repository = strategies.dictionaries(strategies.sampled_from([*repositories, "*"]), limit)
    return strategies.builds(_with_limits, limit, by_repository)


def snapshots(
    *, tasks: Sequence[str] = _TASKS, repositories: Sequence[str] = _REPOSITORIES
) -> "strategies.SearchStrategy[Snapshot]":
    """A strategy for snapshots. Some of their tasks are in integration, and some have no known repository.

    Args:
        tasks: The names of those that may be in flight.
        repositories: Where they may be.
    """

    def within(places: Sequence[str | None]) -> "strategies.SearchStrategy[Snapshot]":
        facts = strategies.tuples(strategies.sampled_from(places), strategies.booleans())
        in_flight = strategies.dictionaries(strategies.sampled_from(tasks), facts)
        return in_flight.map(lambda drawn: Snapshot.of((task, *each) for task, each in drawn.items()))

    # One unknown repository hides every repository's limit, so half of the snapshots have none.
    return within(repositories) | within([*repositories, None])


def _with_limits(overall: object, by_repository: object) -> Config:
    drawn = {"global": overall, "repositories": by_repository}
    backpressure = {"schema_version": 1, **drawn, "exceptions": [], "rationale": "Drawn for a test."}
    config = parse_config({"schema_version": 9, "backpressure": backpressure})
    if not is_successful(config):
        raise ValueError(str(config.failure()[0]))
    return config.unwrap()
