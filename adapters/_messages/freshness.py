"""Words for fires and coverage, which the command line and the dashboard share."""

import math

from wipgate.policy._freshness import Coverage, KillCriterion, StopReason
from wipgate.policy._status import CoverageStatus, Laggard

from .text import duration

STOPS = {
    StopReason.LIMIT: "the limit was reached",
    StopReason.DEADLINE: "too little time was left",
    StopReason.ABORTED: "the fire was aborted",
    StopReason.PRIMARY_LOST: "the target no longer answers as the verified primary",
    StopReason.RATE_LIMITED: "the forge's rate limit is reached",
}
KILL_CRITERIA = {
    KillCriterion.UNVERIFIED_PRIMARY: "a receipt has no verified primary",
    KillCriterion.SOURCE_NOT_FORGE: "a receipt's source is not the forge",
    KillCriterion.OVER_BUDGET_TWICE: "two fires in a row ran more than a second over their budget",
}


def describe_share(found: Coverage | CoverageStatus) -> str:
    if found.share is None:
        return "No repository counts, so nothing is proved."
    # Rounded down, so that only all of them make 100 %.
    percent = math.floor(1000 * found.covered / found.counted) / 10
    words = f"{found.covered:,} of {found.counted:,} ({percent:g} %) are younger than {duration(found.sla_seconds)}."
    if found.median_age_seconds is None or found.worst_age_seconds is None:
        return words
    ages = f"median age {duration(found.median_age_seconds)}, worst {duration(found.worst_age_seconds)}"
    return f"{words} Of those with a success: {ages}."


def describe_kills(found: CoverageStatus) -> dict[str, str]:
    return {name: KILL_CRITERIA[KillCriterion(name)] for name, is_met in found.kill_criteria.items() if is_met}


def describe_age(each: Laggard) -> str:
    return "no success" if each.age_seconds is None else duration(each.age_seconds)
