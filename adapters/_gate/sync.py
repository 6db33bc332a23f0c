"""Following pull requests: read the forge with no lock held, then apply what still holds."""

import time
from collections.abc import Iterator

from wipgate.policy._tasks import Finding, Followed, Found, Sync, Watch, follow_up, is_closed, match, watch
from wipgate.policy._update import Update

from .._errors import WipgateError
from .._forge.client import Forge
from .._store import tasks
from .._store.protocol import Store
from .lookup import in_force, known_task
from .writing import save

_NO_REPOSITORY = Finding(Found.UNREADABLE, problem="Its repository is not known. Admit it with one.")


def sync(store: Store, forge: Forge, *, dry_run: bool, timeout: float) -> Sync:
    with store.read() as transaction:
        in_force(store, transaction)
        in_flight = sorted(tasks.in_flight(transaction), key=lambda task: task.name)
    by_repository: dict[str | None, list[Watch]] = {}
    for watched in filter(None, map(watch, in_flight)):
        by_repository.setdefault(watched.repository, []).append(watched)
    followed: list[Followed] = []
    for repository, watches in by_repository.items():
        findings = list(_look_up(forge, repository, watches, time.monotonic() + timeout))
        followed += _apply(store, findings, dry_run)
    unlinked = tuple(task.name for task in in_flight if task.link is None and not is_closed(task))
    return Sync(dry_run, tuple(sorted(followed, key=lambda each: each.task)), unlinked)


def _look_up(
    forge: Forge, repository: str | None, watches: list[Watch], deadline: float
) -> Iterator[tuple[Watch, Finding]]:
    if repository is None:
        yield from ((each, _NO_REPOSITORY) for each in watches)
        return
    requests = forge.pull_requests(repository, deadline)
    if by_branch := [each for each in watches if each.link.pull_request is None]:
        since = min(each.since for each in by_branch)
        try:
            known = requests.current(since)
        except WipgateError as error:
            yield from ((each, Finding(Found.UNREADABLE, problem=str(error))) for each in by_branch)
        else:
            yield from ((each, match(each, known)) for each in by_branch)
    for each in watches:
        if (number := each.link.pull_request) is None:
            continue
        try:
            request = requests.numbered(number)
        except WipgateError as error:
            yield each, Finding(Found.UNREADABLE, problem=str(error))
        else:
            yield each, match(each, [request])


def _apply(store: Store, findings: list[tuple[Watch, Finding]], dry_run: bool) -> list[Followed]:
    followed = []
    with store.read() if dry_run else store.write() as transaction:
        for watched, finding in findings:
            before = known_task(transaction, watched.task)
            after, news = follow_up(before, watched, finding, now=transaction.now())
            if not dry_run:
                save(store, transaction, Update(after.name, before, after))
            followed.append(news)
    return followed
