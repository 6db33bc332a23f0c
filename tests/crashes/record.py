"""What the writers were told, kept outside wipgate, and the store held against it."""

import time
from collections import Counter, defaultdict
from contextlib import suppress
from operator import attrgetter

from wipgate.adapters import Gate, MustWait, NothingToStart, Pools
from wipgate.adapters._store import events as log
from wipgate.adapters._store import revisions, tasks

from .writer import BUDGET, IN_FLIGHT, POOLS, QUEUE, QUEUE_IN_FLIGHT, REPOSITORY, configuration
from support import NOW
from support.pools import history, until
from support.retelling import recorded, retold

ACKNOWLEDGEMENTS = ("configured", "started", "launched", "settled", "closed", "granted", "released")
ACKNOWLEDGEMENTS += ("admitted", "took", "spent", "ended")


def judge_order(events):
    """A job surely holds its slot from its acknowledgement until someone first asks to drop it or close its task."""
    jobs, ended = {}, set()
    for event in events:
        match event:
            case ["started", task, dispatch]:
                assert dispatch not in jobs, f"{dispatch} was given to two writers"
                jobs[dispatch] = task
                held = [task for dispatch, task in jobs.items() if not {dispatch, task} & ended]
                assert len(held) == len(set(held)), f"a job is reserved twice: {held}"
                assert len(held) <= IN_FLIGHT, f"the limit is passed: {held}"
            case ["settling", _, name, "not_sent"] | ["closing", name]:
                ended.add(name)
            case ["crowded", run]:
                raise AssertionError(f"{run} got what another run held")
    for kind in ("launched", "granted", "took"):
        counts = Counter(event[-1] for event in events if event[0] == kind)
        assert max(counts.values(), default=1) == 1, f"{kind} twice: {counts.most_common(1)}"


def judge_store(location, events):
    with Gate.open(location) as gate:
        gate.configure(configuration("After the kills."))
        known, tokens, _ = audited(gate)
    jobs = {(name, job.id): job for name, task in known.items() for job in task.dispatches}
    statuses = {key: job.status for key, job in jobs.items() if not job.attendance}
    runs = history(location)

    def is_kept(event):
        match event:
            case ["configured", number, token]:
                return tokens.get(number) == token
            case ["started", task, dispatch]:
                return (task, dispatch) in statuses
            case ["launched", task, dispatch]:
                return statuses.get((task, dispatch), "reserved") != "reserved"
            case ["settled", task, dispatch, status]:
                return statuses.get((task, dispatch)) == status
            case ["closed", task]:
                return task in known and known[task].closures
            case ["admitted", task]:
                return task in known
            case ["took", task, dispatch]:
                return (task, dispatch) in jobs
            case ["spent", task, dispatch]:
                return (task, dispatch) in jobs and jobs[task, dispatch].cost == 1
            case ["ended", task, dispatch]:
                return (task, dispatch) in jobs and jobs[task, dispatch].report and known[task].closures
            case ["granted", run]:
                return run in runs and runs[run].started_at
            case ["released", run]:
                return run in runs and runs[run].outcome == "succeeded"

    lost = [event for event in events if event[0] in ACKNOWLEDGEMENTS and not is_kept(event)]
    assert not lost, f"acknowledged and lost: {lost}"
    # These also count what was committed by a writer that died before it could tell.
    held = [name for (name, _), status in statuses.items() if status != "not_sent"]
    assert len(held) == len(set(held)), f"a job is reserved twice: {held}"
    assert sum(not known[name].closures for name in held) <= IN_FLIGHT, "the limit is passed"


def audited(gate):
    """The tasks, each revision's rationale, and the log. They agree, and `check` passes."""
    audit = gate.check()
    assert audit, audit.problems
    with gate._store.read() as transaction:
        known = {row[0]: tasks.read(row[0], row[-1]) for row in tasks.all_rows(transaction)}
        tokens = {n: revisions.load(transaction, n).backpressure.rationale for n in revisions.numbers(transaction)}
        judge_log(told := list(log.history(transaction)), known, list(tokens))
    return known, tokens, told


def judge_log(told, known, revision_numbers):
    """No change is without its event, and no event without its change."""
    configured = [event.detail["revision"] for event in told if event.kind == "configured"]
    assert configured == sorted(revision_numbers), f"the log and the revisions part: {configured}"
    by_task = defaultdict(list)
    for event in filter(attrgetter("task"), told):
        by_task[event.task].append(event)
    assert by_task.keys() == known.keys(), f"the log and the tasks part: {by_task.keys() ^ known.keys()}"
    for name, task in known.items():
        assert retold(by_task[name], NOW) == recorded(task, NOW), f"the log and the record of {name} part"


def judge_queue(location):
    """A new `work` needs no help to finish what the dead have left, as far as the budget goes."""

    def has_run_dry():
        with suppress(MustWait, NothingToStart), gate.job(repositories=[QUEUE], close_on="exit"):
            return False
        return not any(each.jobs for each in gate.status().tasks.holders if each.repository == QUEUE)

    with Gate.open(location) as gate:
        until(has_run_dry)
        left = {each.reason for each in gate.queue(repositories=[QUEUE]).jobs}
        told = list(gate.events(repository=QUEUE, limit=100_000))
    out, flying = {}, set()
    for event in told:
        if event.kind == "reserved":
            assert event.task not in out, f"{event.dispatch} runs at once with {out[event.task]}"
            out[event.task] = event.dispatch
            flying.add(event.task)
            assert len(flying) <= QUEUE_IN_FLIGHT, f"the limit is passed: {flying}"
        elif event.kind == "job_ended":
            del out[event.task]
        elif event.kind == "closed":
            flying.remove(event.task)
    spent = sum(event.kind == "reserved" for event in told)
    assert spent <= BUDGET, f"the budget is passed: {spent}"
    assert not left or spent == BUDGET, f"jobs wait for nothing: {left}"


def judge_pools(location):
    """The dead keep no slot."""
    waiting = set(POOLS)

    def all_served():
        for pool in sorted(waiting):
            with suppress(MustWait), pools.slot(pool, repository=REPOSITORY, timeout=0):
                waiting.remove(pool)
        time.sleep(0.1 if waiting else 0)
        return not waiting

    with Pools.open(location) as pools:
        until(all_served)
