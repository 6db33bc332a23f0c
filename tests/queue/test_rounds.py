"""Sending a task back, and what its next job is told."""

import pytest

from wipgate.adapters import InputError, NothingToStart
from wipgate.policy import to_wire

pytestmark = pytest.mark.sqlite_only


def told(*parts):
    return "\n".join(f"## {title}\n\n{text}\n" for title, text in parts)


def refusal(call, *arguments, **options):
    with pytest.raises(InputError) as raised:
        call(*arguments, **options)
    return raised.value.code


def test_feedback_gives_a_landing_task_a_round_in_its_slot_and_with_its_link(shift):
    shift.configure(in_flight=1)
    shift.admit("t", branch="fix")
    shift.admit("other")
    shift.do()
    summary = shift.gate.retry("t", feedback="Name it better.")
    assert (summary.correction, summary.in_flight, summary.integration, summary.link.branch) == (1, True, True, "fix")
    assert (shift.state("t"), shift.order()) == (("waiting", None), ["t", "other"])
    job = shift.do()
    assert (job.task, job.role, job.step.correction, job.attempt) == ("t", "developer", 1, 1)
    assert job.feedback == told(("Feedback", "Name it better."))
    assert shift.state("t") == ("landing", None)
    shift.gate.retry("t", feedback="And test it.")
    assert shift.do().feedback == told(("Feedback", "And test it."))


def test_feedback_outlasts_failed_attempts_and_their_escalation(shift):
    shift.configure(max_attempts=2, retry_seconds=0)
    shift.admit("t")
    shift.do()
    shift.gate.retry("t", feedback="Name it better.")
    shift.fail()
    failure = ("The last attempt", "Its outcome was failed. WorkerError: Please log in.")
    assert shift.fail().feedback == told(("Feedback", "Name it better."), failure)
    assert shift.state("t") == ("stuck", "attempt_limit")
    assert shift.gate.retry("t").correction == 1
    assert shift.do().feedback == told(("Feedback", "Name it better."), failure)


def test_each_answer_follows_its_question_until_the_work_has_passed(shift):
    shift.admit("t")
    talk = []
    for question, answer in [("Which login?", "The admin's."), ("Which admin?", "Any.")]:
        shift.do("blocking", question)
        summary = shift.gate.retry("t", feedback=answer)
        assert (summary.phase, summary.correction, summary.integration) == ("implement", 0, False)
        talk += [("The developer's blocking report", question), ("Feedback", answer)]
    assert shift.do().feedback == told(*talk)
    shift.gate.retry("t", new_round=True)
    assert shift.do().feedback == ""


def test_no_feedback_is_lost_to_another_that_comes_before_the_job(shift):
    shift.admit("t")
    shift.do()
    rounds = [shift.gate.retry("t", feedback=text).correction for text in ("One.", "One.", "Two.")]
    rounds.append(shift.gate.retry("t", feedback="Three.", new_round=True).correction)
    assert rounds == [1, 1, 1, 2]
    assert shift.gate.show("t").feedback == ("One.", "Two.", "Three.")
    assert shift.do().feedback == told(*(("Feedback", text) for text in ("One.", "Two.", "Three.")))


def test_feedback_before_the_start_takes_no_slot(shift):
    shift.admit("t")
    assert not shift.gate.retry("t", feedback="Mind the cache.").in_flight
    assert shift.do().feedback == told(("Feedback", "Mind the cache."))


def test_a_task_that_was_escalated_while_it_was_landing_gets_a_round(shift):
    shift.admit("t")
    shift.do()
    shift.gate.escalate("t", code="doubt")
    assert shift.gate.retry("t", feedback="Look again.").correction == 1
    assert shift.do().feedback == told(("Feedback", "Look again."))


def test_a_task_with_a_profile_goes_through_its_reviews_again_and_they_see_the_feedback(shift):
    shift.admit("t", profile="bounded")
    for _ in range(3):
        shift.do("pass")
    assert shift.gate.show("t").phase == "merge"
    shift.gate.retry("t", feedback="Rebase it.")
    jobs = [shift.do("pass") for _ in range(3)]
    assert [job.role for job in jobs] == ["developer", "reviewer", "release"]
    assert {job.feedback for job in jobs} == {told(("Feedback", "Rebase it."))}


def test_feedback_at_the_limit_of_rounds_comes_with_the_last_review(shift):
    shift.admit("t", profile="bounded")
    for number in range(6):
        shift.do()
        shift.do("blocking", f"Fault {number}.")
    assert shift.state("t") == ("stuck", "correction_limit")
    assert shift.gate.retry("t", feedback="Use a lock.").correction == 6
    assert shift.gate.show("t").round_cause == "blocking_report"
    assert shift.do().feedback == told(("The reviewer's blocking report", "Fault 5."), ("Feedback", "Use a lock."))


@pytest.mark.parametrize("way", [{"feedback": "More."}, {"new_round": True}])
def test_a_round_waits_for_the_job_that_runs_and_a_closed_task_gets_none(shift, way):
    shift.admit("t")
    with shift.gate.job():
        assert refusal(shift.gate.retry, "t", **way) == "job_out"
    shift.gate.close_task("t", outcome="merged")
    assert refusal(shift.gate.retry, "t", **way) == "wrong_phase"


@pytest.mark.parametrize("text", ["", " \n", "é" * (32 * 1024) + "x", "\ud800", 7], ids=range(5))
def test_feedback_that_is_blank_too_long_or_no_text_changes_nothing(shift, text):
    shift.admit("t")
    shift.do()
    assert refusal(shift.gate.retry, "t", feedback=text) == "invalid_feedback"
    assert shift.state("t") == ("landing", None)
    assert shift.gate.retry("t", feedback="x" * 64 * 1024).correction == 1


def test_close_on_exit_closes_a_task_when_its_new_round_has_passed(shift):
    shift.admit("t")
    shift.do()
    shift.gate.retry("t", new_round=True)
    shift.do(close_on="exit")
    assert shift.state("t") == ("merged", None)
    with pytest.raises(NothingToStart):
        shift.do()


def test_start_takes_the_jobs_of_the_new_round(shift, cli):
    shift.admit("t")
    for options in [(), ("--role", "reviewer"), ("--fix-round", 1)]:
        assert cli("start", "t", *options, "--", "true").status == 0
    assert cli("retry", "t", "--new-round").status == 0
    for options in [(), ("--role", "reviewer")]:
        assert [cli("start", "t", *options, "--", "true").status for _ in range(2)] == [0, 3]
    jobs = [(job.role, job.fix_round) for job in shift.gate.show("t").jobs]
    assert jobs == [("developer", 0), ("reviewer", 0), ("developer", 1), ("developer", 2), ("reviewer", 2)]


@pytest.mark.parametrize("given", ["Mend the café.", "@note.md"])
def test_the_command_hands_its_text_to_the_job_and_the_story_tells_of_it(shift, cli, tmp_path, monkeypatch, given):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "note.md").write_text("Mend the café.", encoding="utf-8-sig")
    shift.admit("t")
    shift.do()
    assert cli("retry", "t", "--feedback", "@missing.md").status == 2
    assert cli("retry", "t", "--feedback", given).status == 0
    shown = cli("show", "t", "--json").json
    assert (shown["correction"], shown["round_cause"], shown["feedback"]) == (1, "retry", ["Mend the café."])
    assert "feedback: Mend the café." in cli("show", "t").out
    event = to_wire(shift.gate.events("t"))["events"][-1]
    assert (event["kind"], event["detail"]["round"], event["detail"]["cause"]) == ("retried", 1, "retry")
    ran = cli("next", "--", "sh", "-c", 'cat "$WIPGATE_JOB_DIR/feedback"')
    assert told(("Feedback", "Mend the café.")) in ran.out
