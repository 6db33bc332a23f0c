"""Quota that comes back at a known time."""

from datetime import datetime, timedelta

import pytest

from support import NOW, PYTHON
from support.budgets import budgeted

pytestmark = pytest.mark.sqlite_only
TEAM = [{"name": "swift", "window_group": "team"}, {"name": "deep", "window_group": "team"}]
# The first job finds the quota spent for a moment.
AGENT = """
if mkdir "$DESK/first" 2> /dev/null; then
    "$PYTHON" -Sc 'from datetime import *; print(datetime.now(UTC) + timedelta(seconds=1.5))' > "$DESK/reset"
    echo "{\\"quota_until\\": \\"$(cat "$DESK/reset")\\"}" > "$WIPGATE_RESULT"
    exit 1
fi
echo '{"cost": 0.1, "tokens": 7}' > "$WIPGATE_RESULT"
"""


def test_under_work_a_spent_quota_pauses_its_group_costs_no_attempt_and_ends_by_itself(desk):
    entry = {"cost": 9, "per": "1h", "estimate": 2}
    desk.gate.configure(budgeted(entry, kinds=TEAM, task_queue={"max_attempts": 1}), allow_removal=True)
    desk.admit("t")
    desk.admit("u", exclude_kinds=["swift"])

    desk.spawn("work", "--close-on", "exit", script=AGENT, PYTHON=PYTHON)
    closes = (event for event in desk.gate.follow(timeout=60) if event.kind == "closed")
    assert {next(closes).task, next(closes).task} == {"t", "u"}

    first, *later = *desk.gate.show("t").jobs, *desk.gate.show("u").jobs
    assert [(job.worker_kind, job.outcome) for job in (first, *later)] == [
        ("swift", "deferred"),
        ("swift", "succeeded"),
        ("deep", "succeeded"),
    ]
    assert min(job.reserved_at for job in later) >= datetime.fromisoformat(desk.lines("reset")[0])
    assert str(desk.gate.status().budgets[0].used) == "0.2"


def test_only_a_later_reading_of_the_same_kind_ends_it_sooner(timed, clock):
    timed.configure(budgeted(kinds=TEAM))
    timed.admit("t", repository="acme/api", exclude_kinds=["swift"])
    timed.quota("swift", remaining=0, until=timedelta(hours=5))
    clock.advance(hours=4)
    timed.quota("deep", remaining=50)
    assert (timed.start("t").reason, timed.start("t").retry_at) == ("quota_exhausted", NOW + timedelta(hours=5))
    timed.quota("swift", remaining=1)
    assert timed.start("t")


@pytest.mark.parametrize(("said", "kept"), [(-60, 300), (7200, 7200), (30 * 86_400, 8 * 86_400)])
def test_a_past_reset_is_a_pause_and_a_far_one_is_cut(timed, said, kept):
    timed.configure(budgeted(kinds=TEAM))
    timed.admit("t", repository="acme/api")
    with timed.job() as job:
        job.defer(quota_until=NOW + timedelta(seconds=said))
    assert timed.next().retry_at == NOW + timedelta(seconds=kept)
