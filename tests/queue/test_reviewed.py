"""The profile `reviewed`: a developer and a reviewer, and then it lands as a task with no profile does."""

import pytest

from wipgate.adapters import InputError

from support.remedies import unaddressed

pytestmark = pytest.mark.sqlite_only


def test_it_lands_once_its_reviewer_has_passed(shift, cli):
    shift.admit("t", profile="reviewed")
    roles = [shift.do(verdict).role for verdict in (None, "blocking", None, "pass")]
    assert roles == ["developer", "reviewer", "developer", "reviewer"]
    assert (shift.state("t"), shift.order()) == (("landing", None), [])
    assert "wipgate close t --outcome merged" in unaddressed(cli("show", "t").out)
    with pytest.raises(InputError, match="no proof"):
        shift.gate.readback("t", "merge", evidence="abc")


@pytest.mark.parametrize(("branch", "state"), [(None, "merged"), ("fix", "landing")])
def test_close_on_exit_waits_for_the_reviewers_pass(shift, branch, state):
    shift.admit("t", profile="reviewed", branch=branch)
    for verdict in (None, "blocking", None):
        shift.do(verdict, close_on="exit")
        assert shift.state("t") == ("waiting", None)
    shift.do("pass", close_on="exit")
    assert shift.state("t") == (state, None)


def test_a_task_that_is_sent_back_is_reviewed_again(shift):
    shift.admit("t", profile="reviewed")
    shift.do(), shift.do("pass")
    shift.gate.retry("t", feedback="Rename it.")
    assert [shift.do().role, shift.do("pass").role, shift.state("t")] == ["developer", "reviewer", ("landing", None)]


def test_another_profile_takes_it_on_to_its_release(shift):
    shift.admit("t", profile="reviewed")
    shift.do(), shift.do("pass")
    shift.admit("t", profile="bounded", again=True)
    assert shift.do().role == "release"
