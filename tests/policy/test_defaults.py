"""What holds when the caller names nothing, or a run says nothing."""

from datetime import UTC, datetime

import pytest

from wipgate.policy._config.freshness import Freshness
from wipgate.policy._freshness.options import sla_seconds
from wipgate.policy._pools.outcomes import outcome_of_gone
from wipgate.policy._readiness.executor import ExecutorRecord, Probe, ProcessId, innermost_executor
from wipgate.policy._tasks.inputs import Binding, check_profile
from wipgate.policy.tasks import Profile


def executors(**started):
    """Those whose name starts with `around` enclose the caller."""
    binding, now = Binding("local", ()), datetime(2027, 1, 5, tzinfo=UTC)
    same = {"lease": "x", "binding": binding, "first_binding": binding, "beat_at": now}
    return {
        name: Probe(
            record=ExecutorRecord(name=name, process=ProcessId("host", 1, at), **same),
            lease_held=True,
            contains_caller=name.startswith("around"),
        )
        for name, at in started.items()
    }


def test_a_task_belongs_to_the_innermost_executor_around_its_caller():
    assert innermost_executor(executors(around_a=1, around_b=3, around_c=2, beside=4)) == "around_b"
    assert innermost_executor(executors(beside=4)) == "default"


@pytest.mark.parametrize(("sla", "hours"), [(None, 48), ("7d", 168)])
def test_the_sla_is_two_days_unless_it_is_set(sla, hours):
    assert sla_seconds(Freshness(sla=sla)) == hours * 3600


def test_a_run_that_is_gone_was_lost_unless_it_was_asked_to_end():
    assert (outcome_of_gone(cancelling=False), outcome_of_gone(cancelling=True)) == ("lost", "cancelled")


def test_a_profile_is_one_of_two():
    assert check_profile("bounded").unwrap() is Profile.BOUNDED
    refusal = check_profile("Full").failure()
    assert (refusal.code, refusal.message) == (
        "invalid_profile",
        "The profile must be full, bounded or reviewed, not 'Full'.",
    )
