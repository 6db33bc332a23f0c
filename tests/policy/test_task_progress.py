"""Reports, proofs, exceptions and holds, and how they move a task through its phases."""

import pytest
from attrs import evolve
from returns.result import Success

from wipgate.policy._tasks import FromIssue, JobEnd, JobOutcome, Workspace
from wipgate.policy._tasks.dispatch import Report, Verdict
from wipgate.policy._tasks.phases import earlier_roles, last_developer, move, open_roles
from wipgate.policy._tasks.progress import needs_head
from wipgate.policy._tasks.rounds import open_feedback, release
from wipgate.policy._tasks.task import Closure, Enrollment, Evidence, Outcome, Phase, PlannedJob, Readback, Work
from wipgate.policy.tasks import (
    Checkout,
    Hold,
    Inputs,
    Profile,
    Task,
    bind_evidence,
    escalate,
    give_up,
    hold,
    readback,
    record,
    report,
    resume,
    retry,
)

from support import NOW
from support.records import BEFORE, MERGED, QUEUED, ended, entered, file, job, refused, task, tick

ID = "developer-0"
FULL, BOUNDED = Inputs(profile=Profile.FULL), Inputs(profile=Profile.BOUNDED)
CHECKED_OUT = evolve(FULL, checkout=Checkout("/tree"))
STUCK = entered("exception", code="stuck")


def test_a_report_ends_the_job_and_its_enrollment_and_accepts_the_head():
    enrollment = Enrollment("e-1", ID, BEFORE)
    before = task(job(status="sending"), inputs=CHECKED_OUT, enrollments=(enrollment,))
    assert report(before, ID, file("r"), verdict="pass", head="abc", now=NOW).unwrap() == task(
        job(report=Report(file("r"), Verdict.PASS, NOW, "abc")),
        inputs=CHECKED_OUT,
        enrollments=(evolve(enrollment, resolved_at=tick(1)),),
        moves=(entered("verify", at=tick(2)),),
        last_at=tick(2),
    )


@pytest.mark.parametrize(
    ("inputs", "phase", "others", "role", "verdict", "moved"),
    [
        (Inputs(), "implement", [], "developer", "pass", None),
        (Inputs(), "implement", [], "developer", "blocking", None),
        (FULL, "implement", [], "developer", "pass", ("verify", 0)),
        (FULL, "implement", [], "developer", "blocking", ("implement", 1)),
        (BOUNDED, "verify", [], "reviewer", "pass", ("release", 0)),
        (FULL, "verify", [], "reviewer", "pass", None),
        (FULL, "verify", [job("tester")], "reviewer", "pass", None),
        (FULL, "verify", [ended("tester")], "reviewer", "pass", ("release", 0)),
        (FULL, "verify", [], "reviewer", "blocking", ("implement", 1)),
        (FULL, "verify", [job("tester")], "reviewer", "blocking", None),
        (FULL, "verify", [job("tester", lost_at=BEFORE)], "reviewer", "blocking", ("implement", 1)),
        (FULL, "verify", [ended("tester", "blocking")], "reviewer", "pass", ("implement", 1)),
        (BOUNDED, "verify", [job("tester")], "reviewer", "pass", None),
        (FULL, "release", [], "release", "pass", ("merge", 0)),
        (FULL, "release", [], "release", "blocking", ("implement", 1)),
        (FULL, "exception", [], "developer", "blocking", None),
    ],
)
def test_a_phase_moves_on_once_its_reports_decide_it(inputs, phase, others, role, verdict, moved):
    before = task(*others, job(role), inputs=inputs, moves=(entered(phase),))
    after = report(before, f"{role}-0", file("r"), verdict=verdict, now=NOW).unwrap()
    cause = "blocking_report" if moved == ("implement", 1) else None
    assert after.moves[1:] == ((entered(*moved, at=tick(1), cause=cause),) if moved else ())


@pytest.mark.parametrize(
    ("fix_round", "verdict", "move"),
    [
        (4, "blocking", entered("implement", 5, at=tick(1), cause="blocking_report")),
        (5, "blocking", entered("exception", 5, at=tick(1), code="correction_limit")),
        (5, "pass", entered("verify", 5, at=tick(1))),
    ],
)
def test_the_fifth_correction_is_the_last(fix_round, verdict, move):
    earlier = ended(verdict="blocking", fix_round=fix_round - 1)
    before = task(earlier, job(fix_round=fix_round), inputs=FULL, moves=(entered("implement", fix_round),))
    after = report(before, f"developer-{fix_round}", file("r"), verdict=verdict, now=NOW).unwrap()
    assert after.moves[1:] == (move,)


@pytest.mark.parametrize(("verdict", "kept"), [("pass", True), ("blocking", False)])
def test_a_plan_lasts_for_its_round(verdict, kept):
    plan = (PlannedJob("developer", 0, "deep", "alias"),)
    after = report(task(job(), inputs=FULL, plan=plan), ID, file("r"), verdict=verdict, now=NOW).unwrap()
    assert after.plan == (plan if kept else ())


def test_a_report_does_not_move_a_closed_task():
    assert (
        report(task(job(), inputs=FULL, closures=MERGED), ID, file("r"), verdict="pass", now=NOW).unwrap().moves == ()
    )


def test_a_report_is_final():
    before = task(ended())
    final = refused("already_reported", "The job developer-0 has ended with another report, which is final.")
    assert report(before, ID, file("developer-0.md"), verdict="pass", now=NOW) == Success(before)
    assert report(before, ID, file("developer-0.md"), verdict="blocking", now=NOW) == final
    assert report(before, ID, file("other.md"), verdict="pass", now=NOW) == final


@pytest.mark.parametrize(
    "before", [task(job(lost_at=BEFORE)), task(job(status="not_sent")), task(earlier=(task(job(), closures=MERGED),))]
)
def test_a_late_report_is_refused(before):
    assert report(before, ID, file("r"), verdict="pass", now=NOW) == refused(
        "late_report", "The job developer-0 was given up or not sent, so its report is not taken."
    )


def test_a_verdict_is_pass_or_blocking():
    assert report(task(job()), ID, file("r"), verdict="fine", now=NOW) == refused(
        "invalid_verdict", "The verdict must be pass or blocking, not 'fine'."
    )


def test_a_pass_is_refused_while_the_head_is_unknown():
    assert report(task(job(), inputs=CHECKED_OUT), ID, file("r"), verdict="pass", now=NOW) == refused(
        "head_unverified",
        "A pass accepts the head of the checkout /tree, which git cannot read from here. "
        "It must be the top of a working tree with a commit, on this host.",
    )


@pytest.mark.parametrize(
    ("before", "verdict"),
    [
        (task(job(), inputs=CHECKED_OUT), "blocking"),
        (task(job("reviewer", id=ID), inputs=CHECKED_OUT), "pass"),
        (task(ended(), inputs=CHECKED_OUT), "pass"),
        (task(job(lost_at=BEFORE), inputs=CHECKED_OUT), "pass"),
        (task(inputs=CHECKED_OUT), "pass"),
        (task(job(), inputs=CHECKED_OUT, closures=MERGED), "pass"),
        (task(job(), inputs=FULL), "pass"),
        (task(job(), inputs=evolve(CHECKED_OUT, profile=None)), "pass"),
    ],
)
def test_no_other_report_needs_the_head(before, verdict):
    assert needs_head(before, ID, verdict) is False


def test_evidence_replaces_that_of_its_own_domain():
    sql, web = Evidence("sql", file("sql.md")), Evidence("web", file("web.md"))
    before = task(inputs=Inputs(specialists=("sql", "web")), evidence=(sql, web))
    assert bind_evidence(before, "sql", file("new.md")).unwrap() == evolve(
        before, evidence=(Evidence("sql", file("new.md")), web)
    )


@pytest.mark.parametrize(("declared", "listed"), [((), "none"), (("sql", "web"), "sql, web")])
def test_evidence_is_for_a_declared_domain(declared, listed):
    assert bind_evidence(task(inputs=Inputs(specialists=declared)), "law", file("r")) == refused(
        "unknown_domain", f"'t' has no specialist 'law'; it has {listed}."
    )


@pytest.mark.parametrize(
    ("phase", "change"),
    [
        ("merge", {"moves": (entered("merge"), entered("publish", at=NOW))}),
        ("publish", {"moves": (entered("publish"), entered("cleanup", at=NOW))}),
        ("cleanup", {"closures": (Closure(Outcome.MERGED, NOW),)}),
    ],
)
def test_a_proof_moves_the_task_on_once_and_the_last_closes_it(phase, change):
    before, proof = task(inputs=FULL, moves=(entered(phase),)), "x" * 4096
    after = evolve(before, readbacks=(Readback(Phase(phase), proof),), last_at=NOW, **change)
    assert readback(before, phase, evidence=proof, now=NOW) == Success(after)
    assert readback(after, phase, evidence=proof, now=NOW) == Success(after)


@pytest.mark.parametrize(("phase", "done"), [("merge", "publish"), ("publish", "merge"), ("verify", "verify")])
def test_a_proof_is_of_the_current_phase_which_has_no_workers(phase, done):
    before = task(inputs=FULL, moves=(entered(phase),), readbacks=(Readback(Phase.MERGE, "Another."),))
    assert readback(before, done, evidence="Seen.", now=NOW) == refused(
        "wrong_phase", f"'t' is in {phase}, so it takes no proof of '{done}'."
    )


def test_a_proof_has_a_bound():
    assert readback(task(), "merge", evidence="x" * 4097, now=NOW) == refused(
        "invalid_evidence", f"The evidence '{'x' * 56}... must be at most 4,096 bytes, not 4,097."
    )


def test_escalating_records_each_new_code_once():
    stopped = task(moves=(entered("exception", at=NOW, code="stuck"),), last_at=NOW)
    assert escalate(task(), code="stuck", now=NOW) == escalate(stopped, code="stuck", now=NOW) == Success(stopped)
    assert escalate(stopped, code="worse", now=NOW).unwrap().exception == "worse"


@pytest.mark.parametrize(
    ("before", "code", "expected"),
    [
        (Task("t"), "stuck", refused("wrong_phase", "'t' is not admitted.")),
        (task(closures=MERGED), "stuck", refused("wrong_phase", "'t' is closed.")),
        (task(), " ", refused("invalid_code", "The code ' ' must not be blank.")),
    ],
)
def test_only_an_open_admitted_task_is_escalated_and_with_a_code(before, code, expected):
    assert escalate(before, code=code, now=NOW) == expected


@pytest.mark.parametrize(
    ("before", "moves"),
    [
        (task(moves=(STUCK,)), [("implement", 0)]),
        (task(ended(verdict="blocking"), moves=(STUCK,)), [("implement", 0)]),
        (task(inputs=FULL, moves=(entered("verify"), entered("release"), STUCK, STUCK)), [("release", 0)]),
        (task(ended(), inputs=FULL, moves=(STUCK,)), [("implement", 0), ("verify", 0)]),
        (
            task(ended("tester", "blocking", 5), inputs=FULL, moves=(entered("verify", 5), entered("exception", 5))),
            [("verify", 5), ("implement", 6)],
        ),
    ],
    ids=["first phase", "no profile", "later phase", "passed meanwhile", "one more round"],
)
def test_a_retry_restores_the_phase_and_follows_its_reports(before, moves):
    causes = {("implement", 6): "blocking_report"}
    added = tuple(entered(*move, at=tick(count), cause=causes.get(move)) for count, move in enumerate(moves))
    assert retry(before, now=NOW).unwrap() == evolve(before, moves=before.moves + added, last_at=added[-1].at)


@pytest.mark.parametrize(
    ("before", "phase"), [(task(), "implement"), (task(moves=(STUCK,), closures=MERGED), "complete")]
)
def test_only_an_exception_is_retried(before, phase):
    assert retry(before, now=NOW) == refused(
        "wrong_phase", f"'t' is in {phase}, and is not escalated. To develop it again, ask for a new round."
    )


def test_a_new_round_returns_a_started_task_to_implement():
    before = task(ended(), inputs=FULL, moves=(entered("verify"),))
    assert retry(before, now=NOW, new_round=True).unwrap() == evolve(
        before, moves=(entered("verify"), entered("implement", 1, at=NOW, cause="retry")), last_at=NOW
    )


@pytest.mark.parametrize(
    ("before", "state"),
    [
        (task(), "has not started"),
        (task(inputs=FULL), "has not started"),
        (task(job(status="sending"), inputs=FULL, closures=MERGED), "is closed"),
    ],
)
def test_a_new_round_is_no_way_past_capacity(before, state):
    assert retry(before, now=NOW, new_round=True) == refused(
        "wrong_phase", f"Only a started, open task gets a new round, and 't' {state}."
    )


def test_feedback_is_a_key_that_the_round_of_a_task_with_no_profile_keeps():
    begun = evolve(entered("implement", 1, at=NOW, cause="retry"), feedback="key")
    assert retry(task(ended()), now=NOW, feedback="key").unwrap() == task(ended(), moves=(begun,), last_at=NOW)
    assert retry(task(ended()), now=NOW, feedback="").failure().code == "invalid_feedback"


def test_a_new_round_waits_for_the_jobs_that_are_out():
    assert retry(task(job(), inputs=FULL), now=NOW, new_round=True) == refused(
        "job_out", "The job developer-0 has not ended. Report it first, or give it up as lost."
    )


def test_a_hold_has_a_reason_and_lasts_until_the_task_is_resumed():
    held = task(hold=Hold("Paused.", NOW))
    assert hold(task(), reason="Paused.", now=NOW) == Success(held)
    assert resume(held) == Success(task())
    assert hold(task(), reason="", now=NOW) == refused("invalid_reason", "The reason '' must not be blank.")


def test_a_hold_is_never_dated_without_a_zone():
    with pytest.raises(ValueError, match="time zone"):
        hold(task(), reason="Paused.", now=NOW.replace(tzinfo=None))


@pytest.mark.parametrize(
    ("phase", "roles"),
    [("implement", []), ("verify", ["developer"]), ("merge", ["developer", "reviewer", "tester", "release"])],
)
def test_a_phase_rests_on_the_roles_of_all_phases_before_it(phase, roles):
    assert earlier_roles(task(inputs=Inputs(profile=Profile.FULL), moves=(entered(phase),))) == roles


@pytest.mark.parametrize(("verdict", "accepted"), [("pass", "new"), ("blocking", None)])
def test_a_developers_pass_accepts_the_head_of_its_workspace(verdict, accepted):
    before = task(job(), workspace=Workspace(host="here", path="t", base="main"))
    after = report(before, ID, file("report.md"), verdict=verdict, now=NOW, head="new").unwrap()
    assert after.workspace == evolve(before.workspace, accepted=accepted)


BLOCKED = task(ended(), ended("reviewer", "blocking"), inputs=BOUNDED, moves=(entered("verify"),))


@pytest.mark.parametrize(
    "step",
    [
        lambda most: release(evolve(BLOCKED, moves=(*BLOCKED.moves, STUCK)), NOW, most),
        lambda most: report(
            evolve(BLOCKED, dispatches=(ended(), job("reviewer"))),
            "reviewer-0",
            file("review.md"),
            verdict="blocking",
            now=NOW,
            max_rounds=most,
        ).unwrap(),
        lambda most: give_up(
            evolve(BLOCKED, dispatches=(*BLOCKED.dispatches, job("tester"))), "tester-0", now=NOW, max_rounds=most
        ).unwrap(),
        lambda most: record(BLOCKED, role="tester", now=NOW, max_rounds=most).unwrap(),
    ],
    ids=["release", "report", "give_up", "record"],
)
def test_each_step_that_acts_on_a_blocking_report_keeps_to_the_most_rounds(step):
    assert [(each.round, each.round_cause, each.exception) for each in map(step, (0, 1))] == [
        (0, None, "correction_limit"),
        (1, "blocking_report", None),
    ]


def test_blank_feedback_is_refused():
    message = "The feedback must be text that is not blank, not ' '."
    assert retry(task(ended()), now=NOW, feedback=" ") == refused("invalid_feedback", message)


def test_a_new_round_waits_for_a_report_only_if_the_task_has_a_profile():
    exited = job(attendance=QUEUED, end=JobEnd(JobOutcome.SUCCEEDED, BEFORE, 0))
    assert retry(task(exited), now=NOW, new_round=True).unwrap().round == 1
    assert retry(task(exited, inputs=FULL), now=NOW, new_round=True).failure().code == "job_out"


@pytest.mark.parametrize(
    ("verdict", "fix_round", "keys"),
    [("pass", 1, ["new"]), ("pass", 0, ["old", "new"]), ("blocking", 1, ["old", "new"])],
)
def test_feedback_stays_open_until_a_job_of_an_earlier_round_has_passed_with_it(verdict, fix_round, keys):
    moves = evolve(entered("implement"), feedback="old"), evolve(entered("implement", 1, at=NOW), feedback="new")
    assert [key for _, key in open_feedback(task(ended(verdict=verdict), moves=moves), fix_round)] == keys


def test_a_retry_accepts_work_from_an_old_brief_and_keeps_the_issue():
    issue = FromIssue(number=1, url="", label="agent", labelling="1", text="", noted_at=BEFORE)
    assert retry(task(ended(), issue=evolve(issue, outdated=ID)), now=NOW).unwrap().issue == issue


@pytest.mark.parametrize(("at", "roles"), [(NOW, []), (BEFORE, ["developer"])])
def test_work_recorded_after_the_last_move_is_done_again_only_if_asked_for_by_name(at, roles):
    recorded = task(work=(Work("developer", 0, at),), moves=(entered("implement"),))
    assert (open_roles(recorded), open_roles(recorded, by_name=True)) == (roles, ["developer"])


def test_the_last_developer_is_no_other_role_and_was_not_dropped():
    assert last_developer(task(ended(), job(status="not_sent", fix_round=1), ended("reviewer"))) == ended()


def test_a_task_that_was_never_admitted_moves_in_no_generation():
    recorded = Task("t", work=(Work("developer", 0, BEFORE),))
    moved = move(recorded, Phase.EXCEPTION, NOW), retry(recorded, now=NOW, new_round=True).unwrap()
    assert [each.moves[-1].generation for each in moved] == [0, 0]
