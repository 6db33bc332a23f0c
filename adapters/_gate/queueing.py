"""Taking the next job: rank in the store, read a candidate's files and git with no lock, then decide again."""

import math
import time
from collections.abc import Callable
from functools import cache, partial

from attrs import evolve

from wipgate.policy import _queue as rules
from wipgate.policy._agents import check_one_program
from wipgate.policy._queue import Backlog, Candidate, Idleness, QueueOrder, Selection, Terms, Unread
from wipgate.policy._readiness import Case, Facts, books_of, callers_executor
from wipgate.policy._tasks import Step, Task
from wipgate.policy._time import check_time_limit

from .._errors import StoreError, accepted
from .._probes.inputs import Probes
from .._probes.works import probe_works
from .._store import queue, revisions, tasks
from .._store.bookmark import Bookmark, last_place
from .._store.protocol import OUTCOME_UNKNOWN, Store, Transaction
from .._store.retry import WHILE_WAITING, retrying
from .._store.waiting import Seen, ask, seconds_until
from .._system.host import host_name
from . import recovery
from .facts import FACT_QUERIES, Stored
from .lookup import in_force, known_task, new_id
from .running.attending import Assignment, Attendant, assignment_of
from .writing import save

# A task that failed on its files or its checkout is left alone for this long, by one who keeps asking.
REST_SECONDS = 30


class Taker:
    """One caller's way into the queue. After a job was taken with an `attendant`, `assignment` has it."""

    assignment: Assignment

    def __init__(
        self,
        store: Store,
        selection: Selection,
        seconds_max: float | None,
        attendant: Attendant | None = None,
        *,
        agent: str | None = None,
        bookmark: Bookmark | None = None,
        catch_up: Callable[[], object] = lambda: None,
        before_reserving: Callable[[], object] = lambda: None,
    ) -> None:
        self._agent, self._bookmark, self._catch_up = agent, bookmark, catch_up
        self._before_reserving = before_reserving
        self.store, self.attendant, self._selection, self._seconds_max = store, attendant, selection, seconds_max
        check_time_limit(seconds_max)
        # How long until a known time could change the last answer.
        self.due_seconds = math.inf
        self._rests: dict[str, float] = {}
        self._in_doubt: Step | None = None

    def take(self, *, wait: bool, timeout: float | None) -> Step:
        return ask(self.store, self.look, wait=wait, timeout=timeout)

    def look(self) -> Seen[Step]:
        step = self.attempt()
        return Seen(step, None if step else self.due_seconds)

    def attempt(self) -> Step:
        if doubted := self._in_doubt:
            if self._settle_doubt():
                return doubted
            if self.attendant:
                self.attendant.close()
        self._catch_up()
        self._rests = {name: until for name, until in self._rests.items() if until > time.monotonic()}
        probes, examined = Probes(shared=self.store.shared), set[str]()
        while True:
            found: Step | Callable[[], object] | None = None
            try:
                with self.store.write(reading=[*FACT_QUERIES, queue.ATTENDED]) as transaction:
                    if self._bookmark:
                        self._bookmark.check(transaction)
                    found = self._decide(transaction, probes, examined)
                    place = last_place(transaction) if self._bookmark else b""
            except BaseException as error:
                if not (isinstance(found, Step) and self._was_committed(found, error)):
                    if self.attendant:
                        self.attendant.close()
                    raise
            if self._bookmark:
                # A backup from before a job would offer it again.
                self._bookmark.move_to(place)
            if isinstance(found, Step):
                return found
            assert found is not None
            found()

    def _was_committed(self, step: Step, error: BaseException) -> bool:
        """A job that is reserved with nobody to run it would be lost while its wrapper lives."""
        if not (step and isinstance(error, StoreError) and error.code == OUTCOME_UNKNOWN):
            return False
        self._in_doubt = step
        return retrying(self._settle_doubt, WHILE_WAITING)

    def _settle_doubt(self) -> bool:
        """Whether that job is ours to run. While the store is away, the doubt is kept for the next attempt."""
        assert self._in_doubt is not None
        dispatch = str(self._in_doubt.dispatch)
        # As a write, it comes after the commit in doubt.
        with self.store.write() as transaction:
            task = tasks.find_by_handle(transaction, dispatch)
        self._in_doubt = None
        return task is not None and any(job.id == dispatch for job in task.live)

    def _decide(self, transaction: Transaction, probes: Probes, examined: set[str]) -> Step | Callable[[], object]:
        """The answer, or slow work that must be done first, without the lock."""
        revision = in_force(self.store, transaction)
        if self._agent:
            accepted(check_one_program(self._selection, revisions.find_in_force(transaction)))
        if suspects := recovery.suspects(transaction) - examined:
            examined |= suspects
            return partial(recovery.recover_all, self.store, suspects)
        if not probes.covers(Task("")):
            return partial(probes.read, [])
        stored = Stored(transaction, revision, None, counted=True)
        selection = callers_selection(transaction, stored, self._selection, probes)
        backlog = StoredBacklog(transaction, stored, selection, probes)
        choice = rules.choose(backlog, selection, self._rests)
        if isinstance(choice, Unread):
            return partial(probes.read, choice.tasks)
        for noted in choice.noted:
            save(self.store, transaction, noted)
        self._rests |= dict.fromkeys(choice.obstructed, time.monotonic() + REST_SECONDS)
        if isinstance(choice.job, Case):
            return self._reserve(transaction, choice.job, backlog, revision)
        self.due_seconds = seconds_until(choice.due_times, stored.shared.now)
        return choice.job

    def _reserve(self, transaction: Transaction, case: Case, backlog: Backlog, revision: int) -> Step:
        self._before_reserving()
        dispatch = new_id("d")
        terms = Terms(self._seconds_max)
        if self.attendant:
            terms = Terms(self._seconds_max, self.attendant.attend(dispatch), self.attendant.status)
        changes, step = accepted(rules.take(case, backlog, dispatch, revision, terms))
        if self.attendant:
            left = books_of(case.facts).left_for(case.task, str(step.role), str(step.worker_kind))
            self.assignment = assignment_of(transaction, changes.tasks[step.task], step, left)
        for update in rules.updates_of(changes, {step.task: case.task}, case.facts):
            save(self.store, transaction, update)
        return step


class StoredBacklog:
    """The waiting tasks as one transaction sees them."""

    def __init__(self, transaction: Transaction, stored: Stored, selection: Selection, probes: Probes) -> None:
        self._transaction, self._stored, self._selection, self._probes = transaction, stored, selection, probes
        self.demand = cache(partial(queue.demand, transaction))
        self.last_starts = cache(partial(queue.last_starts, transaction))

    def index(self, *, narrow: bool) -> queue.Reader:
        return queue.Reader(self._transaction, self._selection, narrow=narrow)

    def facts(self, repository: str | None = None) -> Facts:
        self._stored.load_budgets([repository] if repository else [])
        return self._stored.shared

    def candidate(self, name: str) -> Candidate:
        self._stored.load([task := known_task(self._transaction, name)])
        probed = self._probes.covers(task)
        facts = self._stored.facts(task, self._probes if probed else None)
        return Candidate(task, facts, probed, self._probes.sees_all(task))


def callers_selection(transaction: Transaction, stored: Stored, selection: Selection, probes: Probes) -> Selection:
    own = evolve(selection, executor=callers_executor(stored.shared.executors, probes.session))
    if own.workspace:
        own = rules.among(own, host_name(), probe_works(transaction))
    if not (own.repositories or own.roles or own.kinds):
        return own
    return accepted(rules.check_selection(own, partial(revisions.newest_first, transaction)))


def read_order(store: Store, selection: Selection, limit: int | None) -> QueueOrder:
    probes = Probes(shared=store.shared)
    probes.read([])
    with store.read() as transaction:
        open_tasks = tasks.all_open(transaction)
        stored = Stored(transaction, in_force(store, transaction), None).load(open_tasks)
        selection, starts = callers_selection(transaction, stored, selection, probes), queue.last_starts(transaction)
    stored.confirm(store)

    def candidate(task: Task, probed: bool) -> Candidate:
        probes.read([task] if probed else [])
        return Candidate(task, stored.facts(task, probes if probed else None), probed)

    return rules.front(open_tasks, stored.shared.snapshot, starts, selection, candidate, limit)


def read_idleness(store: Store, selection: Selection) -> Idleness:
    """Whether a `work` that has found no job may end. While jobs run, that is told without reading every task."""
    probes = Probes(shared=store.shared)
    probes.read([])
    with store.read() as transaction:
        stored = Stored(transaction, in_force(store, transaction), None)
        selection = callers_selection(transaction, stored, selection, probes)
        for row in queue.attended(transaction):
            stored.load([task := known_task(transaction, row.task)])
            if rules.has_running_job(task, stored.shared, selection):
                return Idleness.BUSY
        stored.load(open_tasks := tasks.all_open(transaction))
    stored.confirm(store)

    def jobs(task: Task) -> list[Case]:
        seen = probes if probes.covers(task) else None
        return rules.jobs_of(task, stored.facts(task, seen), selection, probed=seen is not None)

    return rules.idleness([stored.case(task) for task in open_tasks], jobs, stored.shared, selection)
