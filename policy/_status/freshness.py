"""The freshness part of the status. Its size does not grow with the fleet."""

from attrs import frozen


@frozen
class AgeBand:
    """Repositories of one state that are next to each other by age. `age_seconds` is that of the oldest."""

    state: str
    repositories: int
    oldest: str
    age_seconds: float | None


@frozen
class Laggard:
    """A repository that is behind or refused. `reason` is that of its refusal, or of its latest failure."""

    repository: str
    state: str
    age_seconds: float | None
    reason: str | None


@frozen(kw_only=True, unsafe_hash=False)
class CoverageStatus:
    """How much of the fleet is fresh.

    Attributes:
        covered: The repositories that are fresh within `sla_seconds`, of those `counted`. `share` is the ratio.
        states: The number of active repositories in each state.
        kill_criteria: For each sign that the job is not worth keeping, whether it is met.
        ages: The counted repositories, in bands by age.
        behind: The first few that are not covered.
        holes: The first few that are refused.
        damaged_lines: The lines of receipts that could not be read.
    """

    ok: bool
    definition_id: str | None
    instance_label: str | None
    sla_seconds: float
    covered: int
    counted: int
    share: float | None
    median_age_seconds: float | None
    worst_age_seconds: float | None
    states: dict[str, int]
    kill_criteria: dict[str, bool]
    ages: tuple[AgeBand, ...]
    behind: tuple[Laggard, ...]
    holes: tuple[Laggard, ...]
    damaged_lines: int


@frozen(unsafe_hash=False)
class FreshnessStatus:
    """The freshness job's `coverage` or, if that is unknown, the `problem`."""

    coverage: CoverageStatus | None
    problem: str | None = None
