"""Following pull requests: read the forge with no lock held, then apply what still holds."""

import time
from collections.abc import Collection, Iterator

from attrs import evolve

from wipgate.policy._issues import Intake
from wipgate.policy._landing import PostReport
from wipgate.policy._sync import Finding, Followed, Found, IssueNews, Sync, Watch, follow_up, watch, with_landing
from wipgate.policy._tasks import Task, is_closed
from wipgate.policy._update import Update

from ..._files.paths import File
from ..._forge.forge import Forge
from ..._store import indexes, tasks
from ..._store.protocol import Store, Transaction
from ..lookup import in_force, known_task, make_readable
from ..writing import save
from .issues import follow_issues
from .judging import judge
from .landing import Lander
from .looking import Look, Setting, Watches
from .news import Acted
from .questions import follow_questions

ByRepository = dict[str | None, dict[Watch, Task]]

_NO_REPOSITORY = Finding(Found.UNREADABLE, problem="Its repository is not known. Admit it with one.")


def sync(
    store: Store,
    forge: Forge,
    *,
    bases: Collection[str] = (),
    root: File | None = None,
    dry_run: bool,
    land: bool = False,
    intake: Intake | None = None,
    timeout: float,
) -> Sync:
    if not dry_run:
        make_readable(store)
    setting, (by_repository, unlinked) = Setting(store, forge, bases, root, timeout), to_follow(store, intake)
    followed: dict[str, Followed] = {}
    problems: dict[str, str] = {}
    issues: list[IssueNews] = []
    for repository, watches in by_repository.items():
        for news in sync_repository(setting, repository, watches, intake, dry_run=dry_run, land=land and not dry_run):
            if isinstance(news, Followed):
                earlier = followed.get(news.task, news)
                followed[news.task] = news if news.changed or not earlier.changed else earlier
            elif isinstance(news, IssueNews):
                issues.append(news)
            elif news.problem:
                problems[news.task] = news.problem
    results = (evolve(each, problem=problems.get(name, each.problem)) for name, each in sorted(followed.items()))
    return Sync(dry_run, tuple(results), unlinked, issues=tuple(issues))


def to_follow(store: Store, intake: Intake | None = None) -> tuple[ByRepository, tuple[str, ...]]:
    """The tasks to follow, by their repositories, and the names of those in flight that have no link."""
    with store.read() as transaction:
        in_force(store, transaction)
        in_flight = sorted(tasks.in_flight(transaction), key=lambda task: task.name)
        watches = _watches(transaction, in_flight)
    by_repository: ByRepository = {name: {} for name in intake.repositories} if intake else {}
    for each, task in watches.items():
        by_repository.setdefault(each.repository, {})[each] = task
    return by_repository, tuple(task.name for task in in_flight if task.link is None and not is_closed(task))


def _watches_in(store: Store, repository: str) -> Watches:
    with store.read() as transaction:
        return _watches(transaction, tasks.in_flight_in(transaction, repository), repository)


def _watches(transaction: Transaction, in_flight: list[Task], repository: str | None = None) -> Watches:
    now = transaction.now()
    closed = [known_task(transaction, name) for name in indexes.closed_but_followed(transaction, now, repository)]
    return {found: task for task in in_flight + closed if (found := watch(task, now))}


def sync_repository(
    setting: Setting,
    repository: str | None,
    watches: Watches,
    intake: Intake | None = None,
    *,
    dry_run: bool = False,
    land: bool,
) -> Iterator[Followed | Acted | IssueNews]:
    """Issues go first, so that nothing is merged whose issue has been closed or edited."""
    if repository is None:
        yield from _apply(setting.store, dict.fromkeys(watches, _NO_REPOSITORY), dry_run)
        return
    if intake and repository in intake.repositories:
        yield from follow_issues(setting, repository, intake, dry_run=dry_run)
        watches = _watches_in(setting.store, repository)
    yield from _follow_requests(setting, repository, watches, dry_run=dry_run, land=land)
    yield from follow_questions(setting, repository, dry_run=dry_run, post=land)


def _follow_requests(
    setting: Setting, repository: str, watches: Watches, *, dry_run: bool, land: bool
) -> Iterator[Followed | Acted]:
    """With `land`, it looks again whenever it has moved a branch, so that the next in line need not wait for a sync."""
    deadline = time.monotonic() + setting.timeout
    while watches:
        look, names = Look(setting, repository, watches), [each.task for each in watches]
        followed = {each.task: each for each in _apply(setting.store, look.findings, dry_run)}
        judged = judge(look, names, dry_run=dry_run)
        for before, plan in judged:
            if before.name in followed:
                followed[before.name] = with_landing(followed[before.name], before, plan.task, look.at)
        yield from followed.values()
        has_moved = False
        for before, plan in judged if land else ():
            for acted in filter(None, map(Lander(look, names, before.name).do, plan.actions)):
                has_moved |= not (acted.problem or isinstance(acted.action, PostReport))
                yield acted
        watches = _watches_in(setting.store, repository) if has_moved and time.monotonic() < deadline else {}


def _apply(store: Store, findings: dict[Watch, Finding], dry_run: bool) -> list[Followed]:
    """A task that was abandoned, and stays so, is no news."""
    followed = []
    with store.read() if dry_run else store.write() as transaction:
        revision = in_force(store, transaction)
        for each, finding in findings.items():
            before = known_task(transaction, each.task)
            leases = [job.attended.lease for job in before.dispatches if job.attended]
            free = [name for name in leases if name and transaction.is_leased(name) is False]
            after, news = follow_up(before, each, finding, now=transaction.now(), revision=revision, free_leases=free)
            if not dry_run:
                save(store, transaction, Update(after.name, before, after))
            if news.corrected or not each.abandoned:
                followed.append(news)
    return followed
