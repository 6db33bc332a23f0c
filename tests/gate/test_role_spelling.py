"""A role is the same however its word is written."""

import pytest

from wipgate.policy import AssignmentRecord, Snapshot, TaskRecords, parse_config

from support import NOW, limits

pytestmark = [pytest.mark.sqlite_only, pytest.mark.parametrize("role", ["Reviewer", "reviewer ", " REVIEWER\r\n"])]


def test_in_recorded_work(shift, role):
    assert shift.gate.record("t", role=role, repository="acme/api").integration
    assert shift.gate.events("t").events[0].detail["role"] == "reviewer"


def test_in_a_start(shift, role):
    shift.admit("t")
    shift.do()
    with shift.gate.dispatch("t", role=role) as step:
        assert step.role == "reviewer"
    shift.gate.report(step.dispatch, verdict="pass", text="Fine.")
    assert not shift.gate.start("t", role="reviewer")
    assert shift.gate.start("t", role=f"{role.strip()}#API").role == "reviewer#API"


def test_in_a_filter_of_the_queue(shift, role):
    shift.admit("t", "u", profile="bounded")
    shift.do()
    assert shift.order(roles=[role]) == ["t"]


def test_in_a_budget(role):
    def config(role):
        return parse_config(limits(task_budgets=[{"jobs": 1, "role": role}])).unwrap()

    assert config(role) == config("reviewer")


def test_in_a_foremans_records(role):
    def snapshot(role):
        return Snapshot.from_records([TaskRecords("t", assignments=[AssignmentRecord(role, "applied", at=NOW)])])

    assert snapshot(role) == snapshot("reviewer") != snapshot("developer")
