import fcntl
import hashlib
import json
import os
from pathlib import Path

import pytest

from wipgate.adapters import InputError, StoreError
from wipgate.adapters.foreman import locked_snapshot, read_snapshot
from wipgate.adapters.history import from_foreman

from support import limits

CONTRACT = b'{"repository": {"github": "Acme/API"}}'


@pytest.fixture
def state(tmp_path):
    """A foreman's state with t-1 in flight in acme/api."""
    (tmp_path / "contract.json").write_bytes(CONTRACT)
    contract = {"path": str(tmp_path / "contract.json"), "sha256": hashlib.sha256(CONTRACT).hexdigest()}
    work = {"task": "t-1", "role": "developer", "status": "applied", "fix_round": None, "at": "2027-01-05T10:00:00Z"}
    tasks = {"t-1": {"authority": {"contract": contract}}}
    recovery = {"schema_version": 19, "tasks": tasks, "dispatches": [], "events": []}
    file = tmp_path / "state.json"
    file.write_text(json.dumps({"schema_version": 11, "assignments": [work, {"task": None}], "recovery": recovery}))
    return file


@pytest.fixture
def ask(cli, state, tmp_path):
    config = tmp_path / "config.json"
    config.write_text(json.dumps(limits(2, repositories={"*": (1, 1)}, workers=["another tool's"])))
    return lambda repository: cli(
        "capacity", "new", "--repo", repository, "--config", config, "--foreman-state", state, "--json"
    )


def test_capacity_decides_from_the_files_and_writes_nothing(ask, tmp_path):
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    full = ask("acme/api")
    assert (full.status, full.json["reason"]) == (75, "repository_in_flight_limit")
    assert ask("acme/web").status == 0
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


@pytest.mark.parametrize("change", [Path.unlink, lambda file: file.write_bytes(CONTRACT + b"\n")])
def test_a_missing_or_changed_contract_leaves_the_repository_unknown(ask, tmp_path, change):
    change(tmp_path / "contract.json")
    assert ask("acme/web").json["reason"] == "repository_scope_unverified"


@pytest.mark.parametrize(("active", "count"), [(True, 2), (False, 1)])
def test_an_active_member_of_the_supervision_file_counts(ask, state, active, count):
    members = [{"active": active, "assignment": {"task": "t-2"}}]
    Path(f"{state}.supervision.json").write_text(json.dumps({"members": members}))
    assert ask("acme/web").json["counts"]["global"]["in_flight"] == count


@pytest.mark.parametrize("suffix", ["", ".supervision.json"])
@pytest.mark.parametrize("text", ["", "null", "[]", "{}", '{"members": [', '{"members": [1], "recovery": 1}'])
def test_a_damaged_file_is_never_read_as_empty(ask, state, suffix, text):
    Path(f"{state}{suffix}").write_text(text)
    ran = ask("acme/web")
    assert ran.status == 2
    assert ran.json["error"]["message"].startswith(f"{state}{suffix}: ")


def test_a_bad_row_is_named_by_its_place(state):
    state.write_text(state.read_text().replace('"developer"', "7"))
    with pytest.raises(InputError, match=r"assignments\[0\]\.role: must be text"):
        read_snapshot(state)


def test_an_oversized_or_missing_state_is_refused(ask, state):
    os.truncate(state, 512 * 2**20 + 1)
    assert ask("acme/web").json["error"]["code"] == "file_too_large"
    state.unlink()
    assert ask("acme/web").json["error"]["code"] == "file_unreadable"


def test_a_newer_schema_is_read_with_a_warning(ask, state):
    state.write_text(state.read_text().replace('"schema_version": 11', '"schema_version": 12'))
    ran = ask("acme/api")
    assert (ran.status, ran.json["allowed"]) == (75, False)
    assert "warning: The foreman's state schema is 12" in ran.err


def test_the_lock_keeps_the_foreman_out_until_the_block_ends(state):
    with open(f"{state}.lock", "w") as foreman:
        with locked_snapshot(state) as snapshot:
            assert snapshot == read_snapshot(state)
            with pytest.raises(BlockingIOError):
                fcntl.flock(foreman, fcntl.LOCK_EX | fcntl.LOCK_NB)
        fcntl.flock(foreman, fcntl.LOCK_EX | fcntl.LOCK_NB)


def test_the_foremans_lock_holds_up_a_reservation_but_no_observation(ask, state):
    with open(f"{state}.lock", "w") as foreman:
        fcntl.flock(foreman, fcntl.LOCK_EX)
        assert ask("acme/web").status == 0
        with pytest.raises(StoreError, match="stayed locked"), locked_snapshot(state, timeout=0.02):
            pass
    with locked_snapshot(state, timeout=30) as snapshot:
        assert snapshot == read_snapshot(state)


@pytest.fixture
def link(state, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (link := tmp_path / "elsewhere/current.json").symlink_to("../state.json")
    return link


def test_a_link_to_the_state_leads_to_its_enrollments_and_contracts(cli, ask, state, link, tmp_path):
    state.write_text(state.read_text().replace(f"{tmp_path}/", ""))
    members = [{"active": True, "assignment": {"task": "t-2"}}]
    Path(f"{state}.supervision.json").write_text(json.dumps({"members": members}))
    ran = cli("capacity", "new", "--repo", "a/b", "--config", tmp_path / "config.json", "--foreman-state", link)
    assert ran.status == ask("a/b").status == 75
    assert read_snapshot(link) == read_snapshot(state)


def test_the_history_of_a_link_is_that_of_the_state(state, link, tmp_path):
    state.write_text(state.read_text().replace(f"{tmp_path}/", "").replace("2027", "2020"))
    assert [span.repository for span in from_foreman(link).tasks] == ["acme/api"]


def test_through_a_link_the_foreman_is_kept_out_under_either_name(state, link):
    with locked_snapshot(link):
        for name in (state, link):
            with open(f"{name}.lock", "w") as foreman, pytest.raises(BlockingIOError):
                fcntl.flock(foreman, fcntl.LOCK_EX | fcntl.LOCK_NB)


@pytest.mark.parametrize(("version", "warned"), [(20, False), (21, True)])
def test_recovery_schema_20_is_known(ask, state, version, warned):
    state.write_text(state.read_text().replace('"schema_version": 19', f'"schema_version": {version}'))
    assert ("warning" in ask("acme/api").err) is warned
