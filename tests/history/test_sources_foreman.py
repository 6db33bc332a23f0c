"""History from a foreman's files."""

import hashlib
import json

import pytest

from wipgate.adapters import InputError
from wipgate.adapters.history import from_foreman

CONTRACT = b'{"repository": {"github": "Acme/API"}}'


def time(hour):
    return f"2024-03-01T{hour:02}:00:00+00:00" if isinstance(hour, int) else hour


def work(task, hour, role="developer", status="applied"):
    return {"task": task, "role": role, "status": status, "fix_round": None, "at": time(hour)}


def closure(task, hour):
    return {"kind": "task_closed", "task": task, "at": time(hour)}


@pytest.fixture
def state(tmp_path):
    def write(*rows, dispatches=()):
        (tmp_path / "contract.json").write_bytes(CONTRACT)
        contract = {"path": "contract.json", "sha256": hashlib.sha256(CONTRACT).hexdigest()}
        recovery = {
            "tasks": {"done": {"authority": {"contract": contract}}} if rows else {},
            "dispatches": [{"id": task, "task": task, "role": "developer", "status": "sending"} for task in dispatches],
            "events": [row for row in rows if "kind" in row],
        }
        file = tmp_path / "state.json"
        file.write_text(json.dumps({"assignments": [row for row in rows if "role" in row], "recovery": recovery}))
        return file

    return write


def test_assignments_and_closures_date_the_tasks(state):
    file = state(
        *(work("done", 3, "reviewer#api"), work("done", 2), work("done", 1, status="maintenance"), closure("done", 4)),
        *(work("again", 1), closure("again", 2), work("again", 5)),
        *(work("unsettled", 1), closure("unsettled", 2), work("enrolled", 1), closure("enrolled", 2)),
        dispatches=["unsettled"],
    )
    members = [{"active": True, "assignment": {"task": "enrolled"}}]
    file.with_name("state.json.supervision.json").write_text(json.dumps({"members": members}))
    history = from_foreman(file)
    assert [
        (each.task, each.repository, *(at and at.hour for at in (each.started_at, each.integration_at, each.closed_at)))
        for each in history.tasks
    ] == [
        ("again", None, 1, None, 2),
        ("again", None, 5, None, None),
        ("done", "acme/api", 2, 3, 4),
        ("enrolled", None, 1, None, None),
        ("unsettled", None, 1, None, None),
    ]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([work("t", "2024-03-01T01:00:00")], "an assignment"),
        ([work("t", 1), closure("t", None)], "a closure"),
        ([work("t", 1), closure("t", 2), closure("t", "2024-03-01T03:00:00+01:00")], "ambiguous"),
        ([work("t", 1), work("t", 1), closure("t", 2)], "ambiguous"),
        ([closure("t", 1), work("t", 2, "reviewer"), closure("t", 3)], "closed before"),
        ([work("t", "2999-01-01T00:00:00Z")], "future"),
        ([closure("t", 1)], "never started"),
    ],
)
def test_ambiguous_evidence_is_unusable_by_name(state, rows, cause):
    history = from_foreman(state(work("done", 1), *rows))
    assert [each.task for each in history.tasks] == ["done"]
    assert [(each.name, cause in each.cause) for each in history.unusable] == [("t", True)]


def test_a_state_that_is_empty_undated_or_damaged_is_refused(state):
    with pytest.raises(InputError, match="There is no history"):
        from_foreman(state())
    with pytest.raises(InputError, match="no assignment to date its start"):
        from_foreman(file := state(dispatches=["t"]))
    for text in ("", "{}", '{"assignments": [7], "recovery": {}}'):
        file.write_text(text)
        with pytest.raises(InputError, match=r"state\.json"):
            from_foreman(file)
