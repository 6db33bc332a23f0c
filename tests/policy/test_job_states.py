"""Every pair of a job's state and an event, and the state's wire form."""

import pytest

from wipgate.policy import from_wire, to_wire
from wipgate.policy._tasks import Dispatch, DispatchState, JobEvent

from support import NOW

# In each row, the state after: launch, stall, apply, withdraw, exit, report, drop.
TABLE = """
reserved              sending sent_but_not_started out not_sent exited reported dropped
sending               -       sent_but_not_started out not_sent exited reported dropped
sent_but_not_started  -       -                    out not_sent -      reported dropped
out                   -       -                    -   -        exited reported dropped
exited                -       -                    -   -        -      reported dropped
reported              -       -                    -   -        -      -        dropped
dropped               -       -                    -   -        -      -        -
not_sent              -       -                    -   -        -      -        -
"""
ROWS = {state: row for state, *row in map(str.split, TABLE.strip().splitlines())}
AT = NOW.isoformat()
REPORT = {"file": {"path": "r.md", "sha256": "0" * 64}, "verdict": "pass", "at": AT}
END = {"outcome": "succeeded", "at": AT}


@pytest.mark.parametrize("state", DispatchState)
def test_only_the_listed_transitions_happen(state):
    job = Dispatch("d", "developer", 0, state, NOW, "deep", "worker")
    assert [job.after(event).state if job.can(event) else "-" for event in JobEvent] == ROWS[state]


@pytest.mark.parametrize(
    ("fields", "state"),
    [
        ({"status": "reserved"}, "reserved"),
        ({"status": "sent_but_not_started", "end": END}, "sent_but_not_started"),
        ({"status": "not_sent", "end": END}, "not_sent"),
        ({"status": "applied"}, "out"),
        ({"status": "applied", "end": END}, "exited"),
        ({"status": "applied", "end": END, "report": REPORT}, "reported"),
        ({"status": "applied", "end": END, "report": REPORT, "lost_at": AT}, "dropped"),
    ],
)
def test_a_record_gets_its_state_from_its_fields(fields, state):
    wire = {"id": "d", "role": "developer", "fix_round": 0, "at": AT, "kind": "deep", "worker": "worker", **fields}
    job = from_wire(wire, Dispatch).unwrap()
    assert (job.state, job.status) == (state, fields["status"])
    assert to_wire(job) == wire
