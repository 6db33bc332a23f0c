"""Which pool and lane a build belongs in."""

from collections.abc import Mapping

from attrs import frozen
from returns.result import Failure, Result, Success

from .._config import CI, DEFAULT_BUILD, REVIEW, Build
from .._names import branch_problem, checked
from .._refusal import Refusal, failure, refuse, shown


@frozen
class Placement:
    """The pool and the lane that `classify` gives a build."""

    pool: str
    lane: str


def classify(
    builds: Mapping[str, Build] | None, name: str, *, branch: str | None = None, pull_request: int | str | None = None
) -> Result[Placement, Refusal]:
    """Place a build: in `review` if it targets pull requests and runs for one, else in `ci`.

    Args:
        builds: The definitions, as in `Config.builds`. `default` is always known.
        name: Which of them runs.
        branch: The lane of a CI build.
        pull_request: The request's number or, if that is not known, its head branch.

    Returns:
        The placement, or a refusal: `unknown_build`, `branch_required`, `invalid_branch` or `invalid_pull_request`.
    """
    builds = {DEFAULT_BUILD: Build(), **(builds or {})}
    if name not in builds:
        return refuse("unknown_build", f"There is no build {shown(name)}; there are {', '.join(list(builds)[:20])}.")
    if pull_request is not None:
        if isinstance(request := _request(pull_request), Failure):
            return failure(request.failure())
        if builds[name].trigger.on_pull_request_target:
            # No branch has a colon, so this lane never meets a CI build's.
            return Success(Placement(REVIEW, f"pull-request-target:{request.unwrap()}@{name}"))
    if branch is None and isinstance(pull_request, str):
        branch = pull_request
    if branch is None:
        hint = ", or a pull request for a review" if builds[name].trigger.on_pull_request_target else ""
        return refuse("branch_required", f"A CI build's lane is its branch, so name the branch{hint}.")
    return checked("branch", branch, branch_problem(branch)).map(lambda lane: Placement(CI, lane))


def _request(pull_request: int | str) -> Result[str, Refusal]:
    if type(pull_request) is int and 0 < pull_request < 2**63:
        return Success(str(pull_request))
    if isinstance(pull_request, str):
        return checked("branch", pull_request, branch_problem(pull_request))
    return refuse("invalid_pull_request", f"A pull request's number is from 1, not {shown(pull_request)}.")
