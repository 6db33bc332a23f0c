"""Which pull request is a task's, and where its work is now.

The answer rests on what the forge shows today, so it is the same however often it was asked before. A task remembers
only what a rename would hide.
"""

from collections.abc import Collection, Iterable
from datetime import datetime

from returns.result import Result, Success

from .._names import branch_problem, several
from .._refusal import Refusal, refuse, shown
from .._tasks import Outcome, Sighting, Task, outcome
from .._time import since_epoch
from .pull_requests import Finding, Found, PullRequest, followed_until, is_settled, since

# An older server has no word on drafts, and knows one by its title alone.
_DRAFT_TITLES = ("wip:", "[wip]")
_LIVE = (Found.OPEN, Found.DRAFT, Found.STACKED)


def check_bases(names: Iterable[str]) -> Result[frozenset[str], Refusal]:
    for name in (names := several(names)):
        if problem := branch_problem(name):
            return refuse("invalid_branch", f"The base branch {shown(name)} {problem}.")
    return Success(frozenset(names))


def merged_into(requests: Iterable[PullRequest]) -> set[str]:
    return {each.base for each in requests if each.merged_at and each.base}


def standing_request(requests: Iterable[PullRequest], branch: str, start: datetime) -> int | None:
    """The one that makes another needless. If a person has closed or merged it since `start`, it was still opened."""
    own = [each for each in requests if each.branch == branch and not each.fork and _lasted_to(each.closed_at, start)]
    return max(own, key=lambda each: (each.closed_at is None, each.number)).number if own else None


class Survey:
    """One repository at one moment. A merge into one of the `trunks` has landed, and `tasks` may own other branches."""

    def __init__(self, requests: Iterable[PullRequest], trunks: Collection[str] = (), tasks: Iterable[Task] = ()):
        self.trunks = trunks
        self._numbered = {each.number: each for each in requests}
        self._heads: dict[str | None, list[PullRequest]] = {}
        for request in self._numbered.values():
            if request.branch and not request.fork:
                self._heads.setdefault(request.branch, []).append(request)
        self._owners: dict[str | None, list[Task]] = {}
        for task in tasks:
            heads = {each.branch for each in self.own(task) if not each.fork}
            for branch in {task.link.branch, *heads} if task.link else ():
                self._owners.setdefault(branch, []).append(task)

    def own(self, task: Task) -> list[PullRequest]:
        if task.link is None:
            return []
        if (number := task.link.pull_request) is not None:
            return [self._numbered[number]] if number in self._numbered else []
        return self.from_branch(task, task.link.branch, start) if (start := since(task)) else []

    def from_branch(self, task: Task, branch: str | None, start: datetime) -> list[PullRequest]:
        """Those that had not ended at `start`, by whatever name the branch goes since the task last saw them."""
        numbers = [each.number for each in task.landing.sightings if each.branch == branch]
        known = [self._numbered[each] for each in numbers if each in self._numbered]
        named = [each for name in {branch, *(each.branch for each in known)} for each in self._heads.get(name, ())]
        found = {each.number: each for each in known + named if _lasted_to(each.closed_at, start)}
        return [found[number] for number in sorted(found)]

    def owners(self, request: PullRequest, at: datetime) -> list[Task]:
        """The other tasks whose branch is its base, and whose fate was not settled at that time."""
        tasks = self._owners.get(request.base, ())
        return [each for each in tasks if _lasted_to(followed_until(each), at) and request not in self.own(each)]


def match(task: Task, survey: Survey) -> Finding:
    """Work that has landed decides, and then the one request that is live. A closed one counts only if all are."""
    own, trail = survey.own(task), _Trail(task, survey)
    trail.note(own, task.link.branch if task.link and task.link.pull_request is None else None)
    fates = {each: trail.fate(each) for each in own}
    landed = [each for each in own if fates[each] is Found.MERGED]
    deciding = landed[:1] or [each for each in own if fates[each] in _LIVE] or own[-1:]
    numbers = tuple(each.number for each in deciding)
    if len(deciding) > 1:
        listed = ", ".join(f"#{number}" for number in numbers)
        problem = f"Its branch matches {listed}. Admit it with the number of the right one."
        return Finding(Found.AMBIGUOUS, numbers, problem, sightings=trail.sightings())
    if not deciding:
        return Finding(Found.NONE)
    (request,) = deciding
    base = request.base if request.number in trail.stacked else None
    return Finding(fates[request], numbers, stacked_on=base, sightings=trail.sightings(), merged_at=request.merged_at)


class _Trail:
    """The way of one task's work from request to request, and what it has passed."""

    def __init__(self, task: Task, survey: Survey) -> None:
        self._task, self._survey = task, survey
        self._branches: dict[int, str | None] = {}
        self.stacked: set[int] = set()

    def note(self, requests: Iterable[PullRequest], branch: str | None) -> None:
        self._branches = {each.number: branch for each in requests} | self._branches

    def sightings(self) -> tuple[Sighting, ...]:
        numbers = sorted({*self._branches, *self.stacked})
        found = (Sighting(number, self._branches.get(number), number in self.stacked) for number in numbers)
        return tuple(each for each in found if each.branch or each.stacked)

    def fate(self, request: PullRequest) -> Found:
        if request.merged_at is None:
            return _state(request)
        ends, passed, ahead = set(), {request}, [request]
        while ahead:
            for step in self._next(ahead.pop()):
                if isinstance(step, Found):
                    ends.add(step)
                elif step not in passed:
                    passed.add(step)
                    ahead.append(step)
        if Found.MERGED in ends:
            return Found.MERGED
        return Found.CLOSED if ends == {Found.CLOSED} else Found.STACKED

    def _next(self, request: PullRequest) -> list[PullRequest | Found]:
        """The requests that carry its work on, or how that ends."""
        if (at := request.merged_at) is None:
            return [_state(request)]
        if request.base is None or request.base in self._survey.trunks:
            return [Found.MERGED]
        carriers = self._survey.from_branch(self._task, request.base, at)
        was_open = any(_lasted_to(at, each.created_at) for each in carriers)
        owners = [] if was_open else self._survey.owners(request, at)
        was_stacked = any(each.stacked for each in self._task.landing.sightings if each.number == request.number)
        if not (was_open or owners or was_stacked):
            return [Found.MERGED]
        self.stacked.add(request.number)
        self.note(carriers, request.base)
        return [*carriers, *(step for owner in owners for step in self._of_owner(owner))] or [Found.NONE]

    def _of_owner(self, owner: Task) -> list[PullRequest | Found]:
        if is_settled(owner):
            return [Found.MERGED if outcome(owner) is Outcome.MERGED else Found.CLOSED]
        return [*self._survey.own(owner)]


def _lasted_to(end: datetime | None, time: datetime) -> bool:
    return end is None or since_epoch(end) >= since_epoch(time)


def _state(request: PullRequest) -> Found:
    if request.closed_at is not None:
        return Found.CLOSED
    is_draft = request.title.lower().startswith(_DRAFT_TITLES) if request.draft is None else request.draft
    return Found.DRAFT if is_draft else Found.OPEN
