"""What stands between a request and its merge, in words."""

from collections.abc import Iterable, Iterator, Sequence

from wipgate.policy._sync import LandingDetails
from wipgate.policy._tasks import LandingStatus

from .text import first_few, moment

NAMES_SHOWN = 5

STATUSES = {
    LandingStatus.DRAFT: "it is a draft",
    LandingStatus.CONFLICT: "it conflicts with its base",
    LandingStatus.CHANGES_REQUESTED: "a reviewer asks for changes",
    LandingStatus.CHECKS_FAILED: "a check has failed",
    LandingStatus.BASE_FAILING: "a check fails on its base too",
    LandingStatus.UNKNOWN: "it cannot be read in full",
    LandingStatus.CHECKS_PENDING: "its checks have not ended",
    LandingStatus.AWAITING_REVIEW: "it awaits a review",
    LandingStatus.READY_TO_MERGE: "it is ready to merge",
}


def describe_status(landing: LandingDetails) -> str:
    return status_words(landing.status, landing.conflicts, landing.failing_checks, landing.waits_for)


def status_words(status: LandingStatus, conflicts: Sequence[str], failing: Sequence[str], waits_for: str | None) -> str:
    names = {
        LandingStatus.CONFLICT: conflicts,
        LandingStatus.CHECKS_FAILED: failing,
        LandingStatus.BASE_FAILING: failing,
    }.get(status)
    behind = f" ({first_few(names, NAMES_SHOWN)})" if names else ""
    turn = f", and {waits_for} has its turn first" if waits_for else ""
    return STATUSES[status] + behind + turn


def describe_landing(landing: LandingDetails | None) -> Iterator[str]:
    if landing is None:
        return
    yield f"#{landing.pull_request}: {describe_status(landing)}" if landing.pull_request else describe_status(landing)
    yield from (landing.detail or "").splitlines()
    if landing.failing_checks and landing.status not in (LandingStatus.CHECKS_FAILED, LandingStatus.BASE_FAILING):
        yield f"failing checks: {first_few(landing.failing_checks, NAMES_SHOWN)}"
    if landing.url:
        yield landing.url
    head = f"head {landing.head[:12]}, " if landing.head else ""
    yield f"{head}like this since {moment(landing.since)}, last read at {moment(landing.read_at)}"


def by_problem(problems: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
    """From tasks and their problems, each problem once with a few of its tasks. An outage meets them all alike."""
    tasks: dict[str, list[str]] = {}
    for task, problem in problems:
        tasks.setdefault(problem, []).extend(filter(None, [task]))
    return [(first_few(names, NAMES_SHOWN), problem) for problem, names in tasks.items()]
