"""Following pull requests: read the forge with no lock held, then apply what still holds."""

import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from wipgate.policy._sync import (
    Finding,
    Followed,
    Found,
    PullRequest,
    Survey,
    Sync,
    Watch,
    bases_of,
    follow_up,
    match,
    merged_into,
    watch,
)
from wipgate.policy._tasks import Task, is_closed
from wipgate.policy._update import Update

from .._errors import WipgateError
from .._files.paths import File
from .._forge.client import ApiForge
from .._forge.forge import Forge
from .._forge.pulls import PullRequests
from .._store import indexes, tasks
from .._store.protocol import Store
from .lookup import in_force, known_task, make_readable
from .root import root_of
from .writing import save

_NO_REPOSITORY = Finding(Found.UNREADABLE, problem="Its repository is not known. Admit it with one.")


def sync(
    store: Store, forge: Forge, *, bases: Collection[str] = (), root: File | None = None, dry_run: bool, timeout: float
) -> Sync:
    """`root` has the bare copies, which only plain git needs."""
    if not dry_run:
        make_readable(store)
    with store.read() as transaction:
        in_force(store, transaction)
        now = transaction.now()
        in_flight = sorted(tasks.in_flight(transaction), key=lambda task: task.name)
        closed = [known_task(transaction, name) for name in indexes.closed_but_followed(transaction, now)]
    by_repository: dict[str | None, dict[Watch, Task]] = {}
    for task in in_flight + closed:
        if watched := watch(task, now):
            by_repository.setdefault(watched.repository, {})[watched] = task
    followed: list[Followed] = []
    for repository, watches in by_repository.items():
        if repository is None:
            findings = dict.fromkeys(watches, _NO_REPOSITORY)
        elif isinstance(forge, ApiForge):
            requests = forge.pull_requests(repository, time.monotonic() + timeout)
            findings = _Look(store, repository, requests, watches, bases).findings()
        else:
            findings = _of_branches(forge, root_of(store, root), repository, watches, bases, now, timeout)
        followed += _apply(store, findings, dry_run)
    unlinked = tuple(task.name for task in in_flight if task.link is None and not is_closed(task))
    return Sync(dry_run, tuple(sorted(followed, key=lambda each: each.task)), unlinked)


def _of_branches(
    forge: Forge,
    root: Path,
    repository: str,
    watches: dict[Watch, Task],
    bases: Collection[str],
    now: datetime,
    seconds: float,
) -> dict[Watch, Finding]:
    from .._forge.branches import Branches
    from .._workspace import BareCopy

    try:
        branches = Branches(BareCopy(root, forge.remote(repository)), watches.values(), bases, seconds)
    except WipgateError as error:
        return dict.fromkeys(watches, Finding(Found.UNREADABLE, problem=str(error)))
    return {each: branches.finding(task, now) for each, task in watches.items()}


class _Look:
    """It asks of one repository no more than its tasks need. A failure concerns only those that needed the answer."""

    def __init__(
        self, store: Store, repository: str, requests: PullRequests, watches: dict[Watch, Task], bases: Collection[str]
    ) -> None:
        self._store, self._repository, self._requests, self._watches = store, repository, requests, watches
        self._trunks = {name for task in watches.values() for name in bases_of(task, bases)}
        self._known: dict[int, PullRequest] = {}
        self._findings: dict[Watch, Finding] = {}

    def findings(self) -> dict[Watch, Finding]:
        if by_branch := [each for each in self._watches if each.link.pull_request is None]:
            with self._needed_by(by_branch):
                self._note(self._requests.current(min(each.since for each in by_branch)))
        for each in self._watches:
            if (number := each.link.pull_request) is not None:
                with self._needed_by([each]):
                    self._note([self._requests.numbered(number)])
        survey = Survey(self._known.values(), self._trunks)
        own = {each: survey.own(task) for each, task in self._watches.items()}
        if merged := [each for each in own if merged_into(own[each]) - self._trunks]:
            with self._needed_by(merged):
                self._trunks.add(self._requests.default_branch())
                survey = Survey(self._known.values(), self._trunks)
        if stacked := [each for each in merged if each not in self._findings and merged_into(own[each]) - self._trunks]:
            with self._needed_by(stacked):
                survey = self._with_stacks([request for each in own.values() for request in each])
        return {each: self._findings.get(each) or match(task, survey) for each, task in self._watches.items()}

    def _with_stacks(self, own: list[PullRequest]) -> Survey:
        """Also the requests and the tasks that may carry merged work on."""
        merges = [each.merged_at for each in own if each.merged_at]
        since = min(merges + [each.since for each in self._watches])
        self._note(self._requests.current(since))
        with self._store.read() as transaction:
            owners = {
                name: known_task(transaction, name)
                for branch in merged_into(self._known.values()) - self._trunks
                for name in indexes.branch_owners(transaction, self._repository, branch, since)
            }
        watched = {task.name: task for task in self._watches.values()}
        return Survey(self._known.values(), self._trunks, (watched | owners).values())

    def _note(self, requests: list[PullRequest]) -> None:
        self._known |= {each.number: each for each in requests}

    @contextmanager
    def _needed_by(self, watches: list[Watch]) -> Iterator[None]:
        try:
            yield
        except WipgateError as error:
            self._findings |= dict.fromkeys(watches, Finding(Found.UNREADABLE, problem=str(error)))


def _apply(store: Store, findings: dict[Watch, Finding], dry_run: bool) -> list[Followed]:
    """A task that was abandoned, and stays so, is no news."""
    followed = []
    with store.read() if dry_run else store.write() as transaction:
        revision = in_force(store, transaction)
        for watched, finding in findings.items():
            before = known_task(transaction, watched.task)
            leases = [job.attended.lease for job in before.dispatches if job.attended]
            free = [name for name in leases if name and transaction.is_leased(name) is False]
            after, news = follow_up(
                before, watched, finding, now=transaction.now(), revision=revision, free_leases=free
            )
            if not dry_run:
                save(store, transaction, Update(after.name, before, after))
            if news.corrected or not watched.abandoned:
                followed.append(news)
    return followed
