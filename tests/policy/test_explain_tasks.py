"""What stops a task other than capacity, and the steps that clear it, case by case."""

import pytest
from attrs import evolve

from wipgate.policy import Snapshot, parse_config, tasks
from wipgate.policy._readiness.executor import Session
from wipgate.policy.explain import explain_task
from wipgate.policy.readiness import Reading, Worktree
from wipgate.policy.tasks import BoundFile, Hold, Profile, Task

from support import NOW, limits
from support.records import changed
from support.walks import LOCAL, OTHER, PROVED, admitted, executor, facts, inputs, walk


def given(profile=Profile.FULL, **changed):
    return tasks.admit(Task("t"), repository="acme/api", now=NOW, inputs=evolve(inputs(profile), **changed)).unwrap()


def audited(**changed):
    task = given(specialists=("security",), **changed)
    return tasks.bind_evidence(task, "security", BoundFile("audit", "same")).unwrap()


def digests(**now):
    return {"digests": PROVED["digests"] | now}


def quota(**remaining):
    return {"quota": [Reading(kind, left, NOW) for kind, left in remaining.items()]}


def roster(*kinds, in_flight=2):
    return {"config": parse_config(limits(in_flight, worker_kinds=[{"name": kind} for kind in kinds])).unwrap()}


def obstacles(found):
    return [" ".join(filter(None, [each.reason, *each.subjects, each.detail])) for each in found]


def ways(found):
    return [", ".join(f"{step.action} {step.subject or ''}".strip() for step in way.steps) for way in found.ways_out]


NEW = admitted()
RESERVED = walk(NEW, ["reserve"])
# The plan of these two has the kind deep.
PLANNED = walk(RESERVED, ["drop"])
REVIEWING = walk(NEW, ["pass", "reserve"])
VERIFYING = walk(NEW, ["pass"])
HELD = tasks.hold(NEW, reason="Ask legal.", now=NOW).unwrap()
PAUSED = {"hold": Hold("Paused.", NOW)}
MOVED = {"worktree": Worktree("moved", clean=True)}
OUTSIDE = {"executors": {"default": executor(contains_caller=False)}}
IN_A_PANE = {"executors": {"default": executor(OTHER, contains_caller=False)}}

# The task, the facts that differ from the proved ones, the obstacles, and the one way out.
CLEARED = {
    "both holds": (HELD, PAUSED, ["operator_hold t Ask legal.", "operator_hold Paused."], "resume t, resume_all"),
    "one of two policies": (
        given(policies=(BoundFile("policy", "same"), BoundFile("rules", "old"))),
        digests(rules="new"),
        ["policy_changed rules"],
        "admit_again t",
    ),
    "the contract": (NEW, digests(contract="new"), ["contract_changed contract"], "admit_again t"),
    "one admission for two changes": (
        NEW,
        digests(policy="new", contract="new"),
        ["policy_changed policy", "contract_changed contract"],
        "admit_again t",
    ),
    "another identity of the executor": (
        NEW,
        {"executors": {"default": executor(OTHER)}, "session": Session(answered=True, binding=OTHER)},
        ["binding_changed default", "wrong_caller default"],
        "admit_again t",
    ),
    "an enrollment with no job": (
        tasks.enroll(NEW, "e-1", now=NOW).unwrap(),
        {},
        ["enrollment_owner_unverified e-1"],
        "resolve e-1",
    ),
    "an exception": (walk(NEW, ["escalate"]), {}, ["task_exception stuck"], "retry t"),
    "an exception is retried into its phase": (
        walk(VERIFYING, ["escalate"]),
        {},
        ["task_exception stuck"],
        "retry t",
    ),
    "a new round also ends an exception": (
        walk(VERIFYING, ["escalate"]),
        MOVED,
        ["task_exception stuck"],
        "new_round t",
    ),
    "a hold stays to be lifted before a new round": (
        walk(VERIFYING, ["escalate"]),
        MOVED | PAUSED,
        ["operator_hold Paused.", "task_exception stuck"],
        "resume_all, new_round t",
    ),
    "a policy, with no executor": (
        NEW,
        digests(policy="new") | {"executors": {}},
        ["policy_changed policy"],
        "admit_again t",
    ),
    "a pending job with a worker": (walk(RESERVED, ["enroll"]), {}, ["pending_intent d-0"], "settle_not_sent d-0"),
    "a pending review with a worker": (walk(REVIEWING, ["enroll"]), {}, ["pending_intent d-1"], "settle d-1"),
    "the only job is pending": (RESERVED, {}, ["pending_intent d-0"], "settle_not_sent d-0"),
    "one of two jobs is pending": (REVIEWING, {}, ["pending_intent d-1"], "settle d-1"),
    "an admission must wait for a settlement": (
        RESERVED,
        digests(policy="new"),
        ["policy_changed policy", "pending_intent d-0"],
        "settle_not_sent d-0, admit_again t",
    ),
    "missing evidence": (
        given(specialists=("security", "legal")),
        {},
        ["specialist_evidence_required security legal"],
        "bind_evidence security, bind_evidence legal",
    ),
    "changed evidence": (audited(), digests(audit="new"), ["prerequisite_changed audit"], "bind_evidence security"),
    "a changed report": (VERIFYING, digests(report="new"), ["prerequisite_changed report"], "new_round t"),
    "a report that two jobs share": (
        walk(VERIFYING, ["pass"]),
        digests(report="new"),
        ["prerequisite_changed report"],
        "new_round t",
    ),
    "a moved checkout": (VERIFYING, MOVED, ["current_head_changed checkout"], "new_round t"),
    "an open dependency": (
        NEW,
        {"dependencies": {"first": Task("first")}},
        ["dependency_unfinished first"],
        "merge_dependency first",
    ),
    "every kind is exhausted": (NEW, quota(quick=0, deep=0), ["quota_exhausted quick deep"], "record_quota quick"),
    "the planned kind is exhausted": (PLANNED, quota(quick=5, deep=0), ["quota_exhausted deep"], "record_quota deep"),
    "every kind is excluded": (
        given(exclude_kinds=("quick", "deep")),
        {},
        ["worker_selection_failed quick deep"],
        "drop_exclusions t",
    ),
    "the planned kind left the roster": (PLANNED, roster("quick"), ["recorded_plan_invalid deep"], "replan t"),
    "a new plan comes last, as it is a start": (
        PLANNED,
        roster("quick") | quota(quick=0),
        ["recorded_plan_invalid deep"],
        "record_quota quick, replan t",
    ),
    "outside a local executor": (NEW, OUTSIDE, ["wrong_caller default"], "start_from_executor default"),
    "outside an executor's pane": (
        given(binding=OTHER),
        IN_A_PANE,
        ["wrong_caller default"],
        "start_from_executor default",
    ),
    "in another pane": (
        given(binding=OTHER),
        IN_A_PANE | {"session": Session(answered=True, binding=evolve(OTHER, identity=("elsewhere",)))},
        ["wrong_caller default"],
        "start_from_executor default",
    ),
    "inside another executor": (
        NEW,
        {"executors": OUTSIDE["executors"] | {"night": executor(evolve(LOCAL, identity=("night",)))}},
        ["wrong_caller default"],
        "start_from_executor default",
    ),
}


@pytest.mark.parametrize(("task", "doubt", "expected", "way"), CLEARED.values(), ids=CLEARED)
def test_each_obstacle_has_its_subjects_and_its_steps(task, doubt, expected, way):
    found = explain_task(task, facts(doubt))
    assert (bool(found), obstacles(found.obstacles), ways(found), found.unresolved) == (False, expected, [way], ())


CLOSED = tasks.close(NEW, outcome="abandoned", now=NOW).unwrap()
WAIT, NOTHING = "must_wait", "nothing_to_start"

UNRESOLVED = {
    "unknown": (Task("t"), {}, WAIT, ["task_not_registered"]),
    "closed": (CLOSED, digests(policy="new"), NOTHING, ["policy_changed policy", "task_complete abandoned"]),
    "a job is out": (walk(RESERVED, ["apply"]), {}, NOTHING, ["current_jobs_require_observation d-0"]),
    "awaiting a readback": (walk(NEW, ["pass"] * 4), {"dependencies": {}}, NOTHING, ["release_readback_required"]),
    "no configuration": (PLANNED, {"config": None}, WAIT, ["configuration_unreadable"]),
    "another generation": (NEW, {"generation": 9}, WAIT, ["generation_changed"]),
    "an unreadable input": (NEW, digests(contract=None), WAIT, ["workflow_inputs_unverified contract"]),
    "an unreadable checkout": (NEW, {"worktree": None}, WAIT, ["preparation_unverified checkout"]),
    "an unreadable report": (VERIFYING, digests(report=None), WAIT, ["preparation_unverified report"]),
    "unreadable evidence, and no checkout": (
        audited(checkout=None),
        {"worktree": None},
        WAIT,
        ["preparation_unverified audit"],
    ),
    "an unknown dependency": (NEW, {"dependencies": {}}, WAIT, ["dependency_unverified first"]),
    "an abandoned dependency": (
        NEW,
        {"dependencies": {"first": CLOSED}},
        WAIT,
        ["dependency_unfinished first first was abandoned"],
    ),
}


@pytest.mark.parametrize(("task", "doubt", "answer", "expected"), UNRESOLVED.values(), ids=UNRESOLVED)
def test_an_obstacle_that_no_step_can_be_proved_to_clear_is_unresolved(task, doubt, answer, expected):
    found = explain_task(task, facts(doubt))
    assert (found.answer, obstacles(found.obstacles), found.ways_out) == (answer, expected, ())
    assert found.unresolved == found.obstacles


@pytest.mark.parametrize(
    ("jobs", "roles"),
    [(slice(1), ("reviewer", "tester")), (slice(2), ("tester",))],
)
def test_a_release_names_the_roles_that_have_not_reported(jobs, roles):
    task = walk(NEW, ["pass"] * 3)
    *reported, tester = task.dispatches
    first, *_ = explain_task(
        evolve(task, dispatches=(*reported[jobs], changed(tester, report=None))), facts()
    ).obstacles
    assert (first.reason, first.subjects) == ("prerequisite_delivery_unconfirmed", roles)


def test_an_unreadable_file_keeps_its_digest_through_an_admission():
    found = explain_task(NEW, facts(digests(policy="new", contract=None)))
    assert (ways(found), obstacles(found.unresolved)) == ([], ["workflow_inputs_unverified contract"])


def test_a_settlement_is_offered_only_if_it_helps_whatever_became_of_the_dispatch():
    # If the review never went out, it comes next, and its kind is exhausted. The tester's is not.
    seats = tuple(evolve(seat, kind="quick") if seat.role == "tester" else seat for seat in REVIEWING.plan)
    found = explain_task(evolve(REVIEWING, plan=seats), facts(quota(quick=5, deep=0)))
    assert (ways(found), obstacles(found.unresolved)) == ([], ["pending_intent d-1"])


@pytest.mark.parametrize(
    ("doubt", "notes"),
    [
        ({}, []),
        (quota(), ["measurement_required"]),
        (quota(quick=0), ["quota_unmeasured deep"]),
        ({"executors": {}}, ["executor_health_unverified default missing"]),
        ({"executors": {"default": executor(contains_caller=None)}}, ["native_foreman_unverified default"]),
    ],
)
def test_unknowns_that_stop_nothing_are_notes(doubt, notes):
    found = explain_task(NEW, facts(doubt))
    assert (bool(found), found.answer, obstacles(found.notes)) == (True, "may_start", notes)
    assert found.obstacles == found.ways_out == found.unresolved == ()


def test_a_caller_that_is_proved_wrong_is_not_also_noted_as_unverified():
    found = explain_task(NEW, facts(OUTSIDE, quota()))
    assert (found.answer, obstacles(found.notes)) == ("must_wait", ["measurement_required"])


@pytest.mark.parametrize(
    ("task", "expected"),
    [
        (RESERVED, ["settle_not_sent d-0, " + way for way in ("finish_task a", "raise_limits", "add_exception")]),
        (REVIEWING, ["settle d-1"]),
    ],
    ids=["leaves flight", "stays in flight"],
)
def test_the_newest_configuration_holds_once_a_step_takes_the_task_out_of_flight(task, expected):
    known = facts({"snapshot": Snapshot.of([("a", "acme/api", False), ("t", "acme/api", False)])})
    assert ways(explain_task(task, known, in_force=roster("deep", in_flight=1)["config"])) == expected


def test_a_task_that_stays_in_flight_keeps_the_roster_that_it_started_under():
    assert ways(explain_task(REVIEWING, facts(), in_force=roster("newer")["config"])) == ["settle d-1"]
