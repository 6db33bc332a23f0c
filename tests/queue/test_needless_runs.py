"""The queue pays for no run that cannot help: of a question, of work done elsewhere, or of a merged request."""

import pytest

pytestmark = pytest.mark.sqlite_only


@pytest.mark.parametrize("profile", ["bounded", "full"])
@pytest.mark.parametrize("rounds", [0, 1])
def test_a_developers_question_waits_for_its_answer(shift, profile, rounds):
    shift.admit("t", profile=profile)
    for _ in range(rounds):
        shift.gate.record("t", role="developer")
        shift.gate.retry("t", new_round=True)
    shift.do("blocking", "Which login?")
    assert (shift.state("t"), shift.order()) == (("stuck", "worker_blocked"), [])
    shift.gate.retry("t", feedback="The new one.")
    job = shift.do()
    assert (job.role, "Which login?" in job.feedback, "The new one." in job.feedback) == ("developer", True, True)
    assert shift.gate.next().role == "reviewer"


@pytest.mark.parametrize("profile", [None, "bounded"])
def test_recorded_work_is_not_offered_until_it_is_asked_for_anew(shift, profile):
    shift.admit("t", profile=profile)
    shift.gate.record("t", role="developer")
    assert (shift.order(), bool(shift.gate.next()), shift.state("t")) == ([], False, ("landing", None))
    shift.gate.retry("t", feedback="It was lost.")
    assert shift.do().role == "developer"


def test_a_foreman_may_still_start_recorded_work_by_name(shift):
    shift.admit("t", profile="bounded")
    shift.gate.record("t", role="developer")
    assert shift.gate.start("t").role == "developer"


def test_a_recorded_role_leaves_the_other_of_its_phase_open(shift):
    shift.admit("t", profile="full")
    shift.do()
    shift.gate.record("t", role="reviewer")
    assert (shift.do("pass").role, shift.order()) == ("tester", [])
