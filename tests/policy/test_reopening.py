"""No transition leaves a task in a phase that its reports have decided: it would have no job, and no way on."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wipgate.policy import tasks
from wipgate.policy._tasks.phases import advance

from support import NOW, walks

ACTIONS = walks.ACTIONS | {
    "develop elsewhere": lambda task: tasks.record(task, role="developer", now=NOW),
    "report": lambda task: walks.report(task, walks._latest(task)),
}
BEGINNINGS = [[], ["reserve", "close", "report"], ["reserve", "escalate", "report"]]


@pytest.mark.parametrize(("verdict", "expected"), [("pass", ("verify", 0)), ("blocking", ("implement", 1))])
def test_a_report_that_came_after_the_closure_counts_once_work_reopens_the_task(verdict, expected):
    closed = walks.walk(walks.admitted(), ["reserve", "close"])
    reported = walks.report(closed, closed.dispatches[0].id, verdict).unwrap()
    reopened = tasks.record(reported, role="developer", now=NOW).unwrap()

    assert (reopened.stage, reopened.round) == expected
    assert walks.start(reopened).unwrap()[1]


@given(st.sampled_from(BEGINNINGS), st.lists(st.sampled_from(list(ACTIONS))))
def test_every_transition_moves_the_task_as_far_as_it_goes(beginning, actions):
    task = walks.admitted()
    for action in beginning + actions:
        task = ACTIONS[action](task).value_or(task)
        assert advance(task, NOW) == task
