"""From the whole evidence to what the status shows of it. Imported only where there are receipts."""

from collections.abc import Iterator, Mapping, Sequence

from .._status import AgeBand, CoverageStatus, Laggard
from .evidence import Coverage, KillCriterion, RepositoryCoverage, State

BANDS = 150
NAMED = 5


def shown_coverage(found: Coverage, damaged_lines: int) -> CoverageStatus:
    by_state: dict[State, list[RepositoryCoverage]] = {state: [] for state in State}
    for each in sorted(found.repositories, key=lambda each: each.age_seconds or 0):
        by_state[each.state].append(each)
    behind = [*by_state[State.UNCOVERED], *reversed(by_state[State.STALE])]
    return CoverageStatus(
        ok=bool(found),
        definition_id=found.definition_id,
        instance_label=found.instance_label,
        sla_seconds=found.sla_seconds,
        covered=found.covered,
        counted=found.counted,
        share=found.share,
        median_age_seconds=found.median_age_seconds,
        worst_age_seconds=found.worst_age_seconds,
        states={str(state): len(members) for state, members in by_state.items()},
        kill_criteria={str(each): each in found.kill_criteria for each in KillCriterion},
        ages=tuple(_bands(by_state, -(-found.counted // BANDS) or 1)),
        behind=tuple(map(_laggard, behind[:NAMED])),
        holes=tuple(map(_laggard, by_state[State.REFUSED][:NAMED])),
        damaged_lines=damaged_lines,
    )


def _bands(by_state: Mapping[State, Sequence[RepositoryCoverage]], size: int) -> Iterator[AgeBand]:
    """No band mixes states, so one stale repository shows among thousands."""
    for state in (State.COVERED, State.STALE, State.UNCOVERED):
        for start in range(0, len(by_state[state]), size):
            band = by_state[state][start : start + size]
            yield AgeBand(str(state), len(band), band[-1].repository, band[-1].age_seconds)


def _laggard(each: RepositoryCoverage) -> Laggard:
    failure, success = each.last_failure, each.last_success
    if failure and success and failure.finished_at and success.finished_at:
        failure = failure if failure.finished_at >= success.finished_at else None
    cause = each.refusal or failure
    return Laggard(each.repository, str(each.state), each.age_seconds, cause.text("reason") if cause else None)
