"""The sync of `work`. Each repository has a thread, and so has the publishing, so that a slow one holds up no other."""

import threading
import time
from collections import ChainMap
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from functools import partial
from multiprocessing import get_context
from multiprocessing.connection import Connection, Pipe

from wipgate.policy._issues import Intake, check_intake
from wipgate.policy._landing import Merge
from wipgate.policy._queue import Selection, TroubleCause, is_wanted
from wipgate.policy._sync import Followed, Found, IssueNews, check_bases

from .._errors import StoreError, WipgateError, accepted
from .._forge.forge import Forge
from .._forge.kinds import open_any_forge
from .._forge.trial import try_issues, try_out
from .._gate.forge.issues import with_issues
from .._gate.forge.looking import Setting, Watches
from .._gate.forge.news import Acted
from .._gate.forge.publishing import publish_all
from .._gate.forge.sync import sync_repository, to_follow
from .._gate.gate import SYNC_SECONDS
from .._gate.lookup import make_readable
from .._gate.workspaces.options import Workspaces
from .._messages.landing import by_problem
from .._store.protocol import Store
from .companions import Synced, SyncFailed
from .record import Troubles

LANES_MAX = 8
# Beside the time for the repository. Else with many requests the last would never be read.
TASK_SECONDS = 5

# No repository has such a name.
_START, _PUBLISHING = "start", "publishing"

# Each with the name of its task, or an empty one.
Problems = set[tuple[str, str]]


def syncing(
    options: Workspaces, selection: Selection, seconds: float, label: str | None = None, profile: str | None = None
) -> Callable[[Store, Connection], None]:
    """A bad address or token is refused at once, as is any "no" to workspaces or issues. An outage is not."""
    opening = partial(open_any_forge, options.forge_base, options.token_file, options.forge)
    accepted(check_bases(options.bases))
    intake = accepted(check_intake(label, selection.repositories, profile))
    with opening() as forge:
        if intake:
            _try_apart(partial(try_issues, with_issues(forge), intake.repositories, intake.label))
        if selection.workspace:
            _try_apart(partial(try_out, forge, selection.repositories))
    return lambda store, pipe: _Syncing(store, pipe, options, selection, intake).run(opening, seconds)


def _try_apart(trial: Callable[[], None]) -> None:
    """A call that has timed out leaves its thread behind, and the process of the loop must have none."""

    def try_it() -> None:
        with suppress(KeyboardInterrupt):
            try:
                trial()
            except WipgateError as error:
                theirs.send(error)

    ours, theirs = Pipe()
    with ours, theirs:
        (child := get_context("fork").Process(target=try_it, daemon=True)).start()
        child.join()
        if ours.poll():
            raise ours.recv()


class _Syncing:
    """It sends each task that a sync has changed, what it has done on the forge, and each problem once."""

    def __init__(
        self, store: Store, pipe: Connection, options: Workspaces, selection: Selection, intake: Intake | None
    ) -> None:
        self._intake = intake
        self._store, self._pipe, self._options, self._selection = store, pipe, options, selection
        self._threads, self._sending = ThreadPoolExecutor(LANES_MAX), threading.Lock()
        self._busy: dict[str | None, Future[None]] = {}
        self._told: dict[str | None, Problems] = {}
        self._unread: dict[str | None, dict[str, str]] = {}
        self._forge: Forge | None = None

    def run(self, opening: Callable[[], Forge], seconds: float) -> None:
        """Any message asks for a pass at once, which then waits for every lane."""
        is_asked, whole_at = False, 0.0
        while True:
            if is_asked:
                self._collect(None)
            began, was_free = time.monotonic(), not self._busy
            self._pass(opening, None if is_asked else began + seconds)
            if was_free and not self._busy:
                whole_at = began
            self._send(Troubles(TroubleCause.FORGE, dict(ChainMap(*self._unread.values()))))
            if self._busy.keys() <= self._told.keys():
                self._send(Synced(whole_at))
            is_asked = self._pipe.poll(max(0.0, began + seconds - time.monotonic()))
            try:
                while self._pipe.poll():
                    is_asked = bool(self._pipe.recv())
            except EOFError:
                return

    def _pass(self, opening: Callable[[], Forge], until: float | None) -> None:
        with self._telling(_START):
            self._start(opening)
        self._collect(until)
        # After the sync, so that the workspace of a task which that has closed goes at once.
        if self._selection.workspace:
            self._begin(_PUBLISHING, self._catch_up)
            self._collect(until)

    def _collect(self, until: float | None) -> None:
        wait(self._busy.values(), None if until is None else until - time.monotonic())
        for lane in [lane for lane, future in self._busy.items() if future.done()]:
            self._busy.pop(lane).result()

    def _start(self, opening: Callable[[], Forge]) -> None:
        self._forge = _kept_or_new(self._forge, opening())
        make_readable(self._store)
        by_repository, _ = to_follow(self._store, self._intake)
        for lane in self._unread.keys() - by_repository.keys():
            del self._unread[lane]
        for repository, watches in by_repository.items():
            timeout = SYNC_SECONDS + TASK_SECONDS * len(watches)
            setting = Setting(self._store, self._forge, self._options.bases, self._options.root, timeout)
            self._begin(repository, partial(self._sync, setting, repository, watches))

    def _sync(self, setting: Setting, repository: str | None, watches: Watches) -> None:
        land, unread = is_wanted(repository, self._selection), dict[str, str]()
        merged = set[str]()
        with self._telling(repository) as problems:
            for news in sync_repository(setting, repository, watches, self._intake, land=land):
                if news.problem:
                    problems.add((news.task, news.problem))
                elif not isinstance(news, Followed) or (news.changed and not _is_known(news, merged)):
                    self._send(news)
                    if isinstance(news, Acted) and isinstance(news.action, Merge):
                        merged.add(news.task)
                if repository:
                    unread = _unread(news, repository) | unread
            # An outage neither ends nor begins the trouble with a single issue.
            if repository is not None and repository in unread:
                unread = self._unread.get(repository, {}) | {repository: unread[repository]}
            self._unread[repository] = unread

    def _catch_up(self) -> None:
        with self._telling(_PUBLISHING) as problems:
            for each in publish_all(self._store, self._options, self._selection):
                if each.problem and not each.refused:
                    problems.add((each.task.name, each.problem))
                else:
                    self._send(each)

    def _begin(self, lane: str | None, work: Callable[[], None]) -> None:
        if lane not in self._busy:
            self._busy[lane] = self._threads.submit(work)

    @contextmanager
    def _telling(self, lane: str | None) -> Iterator[Problems]:
        """Gives a set for the lane's problems. Those that are new are sent."""
        problems: Problems = set()
        try:
            yield problems
        except WipgateError as error:
            problems.add(("", str(error)))
            # A store that fails says nothing of the forge.
            if lane == _START and not isinstance(error, StoreError):
                self._unread[lane] = {self._options.forge_base: str(error)}
        for names, problem in by_problem(sorted(problems.difference(*self._told.values()))):
            self._send(SyncFailed(f"{names}: {problem}" if names else problem))
        self._told[lane] = problems

    def _send(self, message: object) -> None:
        with self._sending:
            self._pipe.send(message)


def _is_known(news: Followed, merged: set[str]) -> bool:
    """The look after a merge of our own finds that merge."""
    return news.found is Found.MERGED and news.task in merged


def _unread(news: object, repository: str) -> dict[str, str]:
    """A single issue may stay so for days, and must not hide an outage. So it has a subject of its own."""
    match news:
        case IssueNews(task=name, problem=str(problem)) if name != repository:
            return {f"an issue of {repository}": f"{name}: {problem}"}
        case IssueNews(problem=str(problem)) | Followed(found=Found.UNREADABLE, problem=str(problem)):
            return {repository: problem}
    return {}


def _kept_or_new(kept: Forge | None, new: Forge) -> Forge:
    """The kept one knows the ETags and the rate limit. Both belong to its token, whose file may be written anew."""
    if kept is None:
        return new
    chosen, other = (kept, new) if kept.token == new.token else (new, kept)
    other.close()
    return chosen
