"""Taking the next job: rank in the store, read a candidate's files and git with no lock, then decide again."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import datetime
from functools import cache, partial
from itertools import chain

from attrs import evolve

from wipgate.policy import _queue as rules
from wipgate.policy import _tasks as task_rules
from wipgate.policy._agents import check_one_program
from wipgate.policy._queue import Entry, Idleness, QueueOrder, Selection
from wipgate.policy._readiness import Case, callers_executor, reserve, retry_at
from wipgate.policy._tasks import Delivery, Step, Task
from wipgate.policy._time import check_timeout
from wipgate.policy._update import Update

from .._errors import StoreError, accepted
from .._probes.inputs import Probes
from .._store import queue, revisions, tasks
from .._store.protocol import OUTCOME_UNKNOWN, UNREACHABLE, Store, Transaction
from .._store.retry import retrying
from .._system.background import deadline_after
from . import recovery
from .attending import Assignment, Attendant, assignment_of
from .facts import FACT_QUERIES, Stored
from .lookup import in_force, known_task, new_id
from .starting import seconds_to_sleep, seconds_until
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
    ) -> None:
        self._agent = agent
        self.store, self.attendant, self._selection, self._seconds_max = store, attendant, selection, seconds_max
        check_timeout(seconds_max, "max_seconds")
        # How long until a known time could change the last answer.
        self.due_seconds = math.inf
        self._rests: dict[str, float] = {}
        self._in_doubt: Step | None = None

    def take(self, *, wait: bool, timeout: float | None) -> Step:
        check_timeout(timeout)
        if not wait and timeout is None:
            return self.attempt()
        deadline = deadline_after(timeout)
        if step := retrying(self.attempt, (), deadline):
            return step
        # Listen first and then look, so that no change falls between the two.
        with closing(self.store.listen_for_tasks()) as bell:
            while (
                not (step := retrying(self.attempt, (UNREACHABLE,), deadline))
                and (left := deadline - time.monotonic()) > 0
            ):
                bell.wait(min(left, seconds_to_sleep(self.due_seconds, bell.crowd())))
        return step

    def attempt(self) -> Step:
        if doubted := self._in_doubt:
            if self._settle_doubt():
                return doubted
            if self.attendant:
                self.attendant.close()
        self._rests = {name: until for name, until in self._rests.items() if until > time.monotonic()}
        probes, examined = Probes(shared=self.store.shared), set[str]()
        while True:
            found: Step | Callable[[], object] | None = None
            try:
                with self.store.write(reading=[*FACT_QUERIES, queue.ATTENDED]) as transaction:
                    found = self._decide(transaction, probes, examined)
            except BaseException as error:
                if not (isinstance(found, Step) and self._was_committed(found, error)):
                    if self.attendant:
                        self.attendant.close()
                    raise
            if isinstance(found, Step):
                return found
            assert found is not None
            found()

    def _was_committed(self, step: Step, error: BaseException) -> bool:
        """A job that is reserved with nobody to run it would be lost while its wrapper lives."""
        if not (step and isinstance(error, StoreError) and error.code == OUTCOME_UNKNOWN):
            return False
        self._in_doubt = step
        return retrying(self._settle_doubt, (UNREACHABLE,), deadline_after(None))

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
        view = _View(transaction, Stored(transaction, revision, None, counted=True), self._selection, probes)
        passed: list[Case] = []
        unread: list[Task] = []
        chosen = rules.first_to_go(self._candidates(view, passed, unread))
        if unread:
            return partial(probes.read, unread)
        self._note_obstacles(transaction, probes, [case for case in passed if not chosen or case.task != chosen.task])
        if chosen is not None:
            return self._reserve(transaction, chosen, revision, view.last_start)
        step = rules.no_start(case for task in view.tasks(narrow=False) for case in view.jobs(task))
        self.due_seconds = seconds_until([step.retry_at, *map(retry_at, passed)], view.now)
        return step

    def _candidates(self, view: "_View", passed: list[Case], unread: list[Task]) -> Iterator[Case]:
        """It stops at tasks whose files and checkouts must be read first: the more have failed, the more at once."""
        for task in view.tasks(narrow=True):
            if task.obstacle and task.name in self._rests:
                continue
            if not view.probes.covers(task):
                cases = view.jobs(evolve(task, obstacle=None))
                if any(map(rules.can_go, cases)):
                    unread.append(task)
                else:
                    passed += cases
                if len(unread) > len(passed):
                    return
            elif unread:
                return
            else:
                for case in view.jobs(task):
                    passed.append(case)
                    yield case

    def _note_obstacles(self, transaction: Transaction, probes: Probes, passed: list[Case]) -> None:
        """What cannot be seen from this host is left to the host that can."""
        for case in {case.task.name: case for case in passed if case.probed and probes.sees_all(case.task)}.values():
            if met := rules.outside_obstacle(case):
                self._rests[case.task.name] = time.monotonic() + REST_SECONDS
            if met != case.task.obstacle:
                save(self.store, transaction, Update(case.task.name, case.task, evolve(case.task, obstacle=met)))

    def _reserve(self, transaction: Transaction, case: Case, revision: int, last_start: int) -> Step:
        now, dispatch = case.facts.now, new_id("d")
        task, step = accepted(reserve(evolve(case, task=rules.after_start(case.task, last_start)), dispatch, revision))
        attendance = self.attendant.attend(dispatch) if self.attendant else None
        status = self.attendant.status if self.attendant else Delivery.RESERVED
        task = task_rules.attend(task, attendance, task_rules.deadline_of(self._seconds_max, now), status)
        if attendance:
            self.assignment = assignment_of(transaction, task, step)
        save(self.store, transaction, Update(task.name, case.task, task))
        if rules.is_trial(case):
            breaker = case.facts.breakers[str(case.kind)]
            trial = rules.begin_trial(breaker, attendance.lease if attendance else None, now)
            save(self.store, transaction, Update(breaker.kind, breaker, trial))
        return step


class _View:
    """The queue as one transaction sees it."""

    def __init__(self, transaction: Transaction, stored: Stored, selection: Selection, probes: Probes) -> None:
        self._transaction, self._stored, self.probes = transaction, stored, probes
        self._selection = callers_selection(transaction, stored, selection, probes)
        self.now: datetime = stored.shared.now
        self.last_start = rules.NEVER_STARTED

    def tasks(self, *, narrow: bool) -> Iterator[Task]:
        """In the queue's order. If `narrow`, most of those that cannot start are left out unread."""
        reader = queue.Reader(self._transaction, str(self._selection.executor), narrow=narrow)
        wanted, seen = self._selection.repositories, set()
        for entry in chain(reader.started(), self._new(reader, narrow)):
            if entry.task not in seen and (not wanted or entry.repository in wanted):
                seen.add(entry.task)
                self._stored.load([task := known_task(self._transaction, entry.task)])
                yield task

    def jobs(self, task: Task) -> list[Case]:
        probes = self.probes if self.probes.covers(task) else None
        return rules.jobs_of(task, self._stored.facts(task, probes), self._selection, probed=probes is not None)

    def _new(self, reader: queue.Reader, narrow: bool) -> Iterator[Entry]:
        if not rules.takes_new_tasks(self._selection):
            return
        facts, wanted = self._stored.shared, self._selection.repositories
        heads = [(head, at) for head, at in reader.heads() if not wanted or head.repository in wanted]
        shares = {head.repository: rules.share_of(head.repository, facts.snapshot, at) for head, at in heads}
        self.last_start = max((at for _, at in heads), default=self.last_start)

        @cache
        def is_full(repository: str) -> bool:
            return narrow and rules.is_full(repository, facts)

        def line(head: Entry) -> Iterator[Entry]:
            yield head
            if is_full(head.repository):
                return
            self._stored.load_budgets([head.repository])
            if not narrow or rules.has_room_for_new(head.repository, facts, self._selection):
                yield from reader.behind(head)

        lines = [line(head) for head, _ in heads]
        excepted = rules.excepted(facts) if narrow and heads else set()
        lines += [iter([each]) for each in reader.named(excepted) if each.repository in shares]
        for entry in rules.fairly(lines, shares):
            if entry.task in excepted or not is_full(entry.repository):
                yield entry


def callers_selection(transaction: Transaction, stored: Stored, selection: Selection, probes: Probes) -> Selection:
    own = evolve(selection, executor=callers_executor(stored.shared.executors, probes.session))
    if not (own.repositories or own.roles or own.kinds):
        return own
    return accepted(rules.check_selection(own, partial(revisions.newest_first, transaction)))


def read_order(store: Store, selection: Selection, limit: int | None) -> QueueOrder:
    """As `next` would, it reads files and checkouts up to the first job that can go."""
    probes = Probes(shared=store.shared)
    probes.read([])
    with store.read() as transaction:
        open_tasks = tasks.all_open(transaction)
        stored = Stored(transaction, in_force(store, transaction), None).load(open_tasks)
        selection, starts = callers_selection(transaction, stored, selection, probes), queue.last_starts(transaction)
    stored.confirm(store)
    found = False

    def jobs(task: Task) -> list[Case]:
        nonlocal found
        unprobed = partial(rules.jobs_of, facts=stored.facts(task), selection=selection, probed=False)
        if found or not any(map(rules.can_go, unprobed(evolve(task, obstacle=None)))):
            return unprobed(task)
        probes.read([task])
        cases = rules.jobs_of(task, stored.facts(task, probes), selection)
        found = any(map(rules.can_go, cases))
        return cases

    return rules.front(open_tasks, stored.shared.snapshot, starts, selection, jobs, limit)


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
