"""The item that the checks give for a task and its facts."""

from datetime import timedelta

import pytest
from attrs import evolve

from wipgate.policy import Config, Snapshot, decide_capacity
from wipgate.policy._readiness.checks import applying
from wipgate.policy._readiness.executor import Session
from wipgate.policy._readiness.facts import case_of, checkout_to_read, files_to_read
from wipgate.policy._tasks.task import Closure, Enrollment, Evidence, Outcome, PlannedJob, Work
from wipgate.policy.readiness import Item, Reading, Worktree, assess
from wipgate.policy.tasks import Checkout, Hold, Inputs, Profile, Task

from support import NOW
from support.records import BEFORE, MERGED, ended, entered, file, job, task
from support.walks import CONFIG, LOCAL, OTHER, executor, facts

T, F, U = True, False, None
HOLD = Hold("Paused.", NOW)
FULL = Inputs(profile=Profile.FULL, checkout=Checkout("tree"))
BOUND = task(inputs=Inputs(policies=(file("policy"),), contract=file("contract")))
FOLLOWER = task(inputs=Inputs(after=("first",)))
ADVISED = task(inputs=Inputs(specialists=("sql",)), evidence=(Evidence("sql", file("sql.md")),))
IN_VERIFY = task(ended(), inputs=FULL, moves=(entered("verify"),))
IN_RELEASE = task(ended(), ended("reviewer"), ended("tester"), inputs=FULL, moves=(entered("release"),))
CORRECTING = task(ended(), ended("tester", "blocking"), inputs=FULL, moves=(entered("implement", 1),))
CROWDED = Snapshot.of([("a", "acme/api", False), ("b", "acme/api", False)])
IN_HERDR = {"executors": {"default": executor(OTHER)}, "session": Session(answered=True, binding=OTHER)}


def known(before, *, digests=(), **doubts):
    """Every proof is there, and every file is as it was bound, but for the doubts."""
    same = {each.path: each.sha256 for each in files_to_read(before)}
    return facts({"digests": same | dict(digests), **doubts})


def quota(**remaining):
    return {"quota": [Reading(kind, left, NOW) for kind, left in remaining.items()]}


def planned(kind, role="developer", fix_round=0):
    return task(plan=(PlannedJob(role, fix_round, kind, "alias"),))


def excluding(*kinds):
    return task(inputs=Inputs(exclude_kinds=kinds))


def enrolled(dispatch, *jobs):
    return task(*jobs, enrollments=(Enrollment("e-1", dispatch, BEFORE),))


def decision(snapshot):
    return decide_capacity(snapshot, CONFIG.backpressure, task="t", repository="acme/api", now=NOW)


ANSWERS = {
    ("task_not_registered", U, U): [(Task("t", work=(Work("developer", 0, BEFORE),)), {})],
    ("task_not_admitted", U, U): [(Task("t", registered_at=BEFORE), {})],
    ("policy_changed", F, F): [(BOUND, {"digests": {"policy": "edited"}, "hold": HOLD})],
    ("binding_changed", F, F): [(task(), IN_HERDR), (task(inputs=Inputs(binding=OTHER)), {})],
    ("operator_hold", F, F): [(task(), {"hold": HOLD}), (task(hold=HOLD), {})],
    ("contract_changed", F, F): [(BOUND, {"digests": {"contract": "edited"}})],
    ("generation_changed", F, F): [
        (task(), {"generation": 2}),
        (task(moves=(entered("implement", generation=2),)), {"generation": 1}),
    ],
    ("enrollment_owner_unverified", F, F): [
        (enrolled(None, job()), {}),
        (enrolled("d-9", job()), {}),
        (enrolled("developer-0", job(status="not_sent")), {}),
    ],
    ("configuration_unreadable", U, U): [(task(), {"config": None})],
    ("workflow_inputs_unverified", U, U): [
        (BOUND, {"digests": {"policy": None}}),
        (BOUND, {"digests": {"contract": None}}),
        (task(repository=None), {}),
    ],
    ("task_exception", F, F): [(task(moves=(entered("exception"),)), {})],
    ("task_complete", F, F): [(task(closures=MERGED), {})],
    ("pending_intent", F, F): [(task(job(status=status)), {}) for status in ["reserved", "sending"]],
    ("release_readback_required", U, F): [
        (task(inputs=FULL, moves=(entered(phase),)), {}) for phase in ["merge", "publish", "cleanup"]
    ],
    ("current_jobs_require_observation", F, F): [
        (task(job(status="sent_but_not_started")), {}),
        (enrolled("developer-0", job()), {}),
        (evolve(IN_VERIFY, dispatches=(ended(), job("reviewer"), job("tester"))), {}),
    ],
    ("specialist_evidence_required", F, F): [(evolve(ADVISED, evidence=(Evidence("web", file("web.md")),)), {})],
    ("dependency_unfinished", F, F): [
        (FOLLOWER, {"dependencies": {"first": first}})
        for first in [
            Task("first"),
            Task("first", closures=(Closure(Outcome.ABANDONED, BEFORE),)),
            Task("first", closures=MERGED, work=(Work("developer", 0, NOW),)),
        ]
    ],
    ("dependency_unverified", U, U): [(FOLLOWER, {"dependencies": {}})],
    ("current_head_changed", F, F): [
        (IN_VERIFY, {"worktree": Worktree("moved", clean=True)}),
        (IN_RELEASE, {"worktree": Worktree("head", clean=False)}),
    ],
    ("prerequisite_delivery_unconfirmed", F, F): [
        (evolve(IN_VERIFY, dispatches=()), {}),
        (evolve(IN_VERIFY, dispatches=(job(),)), {}),
        (evolve(IN_RELEASE, dispatches=(ended(), ended("reviewer"))), {}),
        (evolve(IN_RELEASE, dispatches=(ended("reviewer"), ended("tester"))), {}),
    ],
    ("prerequisite_changed", F, F): [
        (IN_VERIFY, {"digests": {"developer-0.md": "edited"}}),
        (CORRECTING, {"digests": {"tester-0.md": "edited"}}),
        (ADVISED, {"digests": {"sql.md": "edited"}}),
    ],
    ("preparation_unverified", U, U): [
        (task(inputs=FULL), {"worktree": None}),
        (IN_VERIFY, {"worktree": None}),
        (IN_VERIFY, {"digests": {"developer-0.md": None}}),
        (evolve(IN_VERIFY, dispatches=(ended(head=None),)), {}),
    ],
    ("global_in_flight_limit", T, F): [(task(), {"snapshot": CROWDED, **quota(quick=0, deep=0)})],
    ("recorded_plan_invalid", T, F): [(planned("retired"), {})],
    ("quota_exhausted", T, F): [
        (task(), quota(quick=0, deep=-1)),
        (planned("quick"), quota(quick=0, deep=9)),
        (excluding("deep"), quota(quick=0, deep=9)),
    ],
    ("worker_selection_failed", T, F): [(excluding("quick", "deep"), {})],
    ("measurement_required", T, U): [(task(), quota())],
    ("quota_unmeasured", T, U): [(task(), quota(quick=0)), (planned("quick"), quota(deep=9))],
    ("executor_health_unverified", T, U): [(task(), {"executors": {}}), (task(inputs=Inputs(executor="night")), {})],
    ("native_foreman_unverified", T, U): [(task(), {"executors": {"default": executor(contains_caller=None)}})],
    ("preparation_ready", T, T): [
        *((before, {}) for before in [BOUND, FOLLOWER, ADVISED, IN_VERIFY, IN_RELEASE, CORRECTING]),
        (task(job(status="not_sent"), job(lost_at=BEFORE)), {"generation": 1}),
        (
            task(moves=(entered("exception", generation=0), entered("exception", generation=0), entered("implement"))),
            {},
        ),
        (task(inputs=FULL), {"worktree": Worktree("anywhere", clean=False)}),
        (task(ended(head=None), inputs=Inputs(profile=Profile.FULL), moves=(entered("verify"),)), {"worktree": None}),
        (task(ended(fix_round=1), inputs=FULL, moves=(entered("verify", 1),)), {}),
        (task(inputs=Inputs(binding=OTHER)), IN_HERDR),
        (task(inputs=Inputs(binding=LOCAL)), {"config": Config(), **quota(default=1)}),
        (IN_VERIFY, {"snapshot": CROWDED.with_started("t", repository="acme/api")}),
        (planned("retired", "tester"), {}),
        (planned("retired", fix_round=1), {}),
    ],
}


@pytest.mark.parametrize(
    ("before", "doubts", "answer"),
    [pytest.param(*case, answer, id=answer[0]) for answer, cases in ANSWERS.items() for case in cases],
)
def test_the_first_check_that_applies_gives_the_answer(before, doubts, answer):
    item = assess(before, known(before, **doubts))
    assert (item.reason, item.ready, item.dispatchable) == answer


ADMITTED = {"task": "t", "generation": 1, "phase": "implement", "repository": "acme/api", "responsibility": "developer"}


@pytest.mark.parametrize(
    ("doubts", "fields", "goes_ahead"),
    [
        ({}, {"worker_kind": "deep", "capacity": decision(Snapshot.of())}, True),
        ({"snapshot": CROWDED}, {"capacity": decision(CROWDED)}, False),
        ({"executors": {}}, {"executor": "missing"}, True),
        (quota(), {}, True),
        ({"config": None}, {}, False),
        ({"executors": {"default": executor(contains_caller=False)}}, {"wrong_caller": True}, False),
        (
            {"session": IN_HERDR["session"], "executors": {"default": executor(contains_caller=None)}},
            {"wrong_caller": True},
            False,
        ),
        ({"executors": {"default": executor(contains_caller=False)}, "hold": HOLD}, {}, False),
        (
            {"executors": {"default": executor(contains_caller=False)}, **quota(quick=0, deep=0)},
            {"retry_at": NOW + timedelta(minutes=15, microseconds=1)},
            False,
        ),
    ],
)
def test_an_item_carries_only_what_its_reason_calls_for(doubts, fields, goes_ahead):
    item = assess(task(), facts(doubts))
    assert item == Item(ready=item.ready, dispatchable=item.dispatchable, reason=item.reason, **ADMITTED, **fields)
    assert bool(item) is goes_ahead


def test_an_item_has_no_phase_before_admission_and_no_responsibility_after_the_closure():
    assert assess(Task("t"), facts()) == Item(task="t", ready=None, dispatchable=None, reason="task_not_registered")
    closed = assess(task(closures=MERGED), facts())
    assert (closed.phase, closed.responsibility) == ("complete", None)


@pytest.mark.parametrize(("out", "responsibility"), [((), "reviewer"), ((job("reviewer"),), "tester")])
def test_the_reviewer_comes_before_the_tester(out, responsibility):
    before = evolve(IN_VERIFY, dispatches=(ended(), *out))
    assert assess(before, known(before)).responsibility == responsibility


@pytest.mark.parametrize(
    ("before", "doubts", "reasons"),
    [
        (task(inputs=FULL, moves=(entered("exception"),)), {}, ["task_exception", "current_jobs_require_observation"]),
        (task(), {"config": None}, ["configuration_unreadable", "worker_selection_failed", "measurement_required"]),
    ],
)
def test_the_later_checks_can_be_asked_too_and_an_exception_owes_no_reports(before, doubts, reasons):
    assert [check.reason for check in applying(case_of(before, facts(doubts)))] == [*reasons, "preparation_ready"]


@pytest.mark.parametrize(
    ("phase", "reports"), [("implement", ["tester-1.md", "developer-2.md"]), ("verify", ["developer-2.md"])]
)
def test_the_files_to_read_are_the_inputs_this_rounds_reports_and_those_that_caused_a_correction(phase, reports):
    jobs = ended("tester", "blocking"), ended(fix_round=1), ended("tester", "blocking", 1), ended(fix_round=2)
    before = task(*jobs, job("tester", fix_round=2), inputs=BOUND.inputs, moves=(entered(phase, 2),))
    assert [each.path for each in files_to_read(before)] == ["policy", "contract", *reports]


@pytest.mark.parametrize(("phase", "checkout"), [("release", FULL.checkout), ("cleanup", None)])
def test_the_checkout_is_read_only_in_a_phase_with_workers(phase, checkout):
    assert checkout_to_read(task(inputs=FULL, moves=(entered(phase),))) == checkout
