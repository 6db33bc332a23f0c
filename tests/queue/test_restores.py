"""A store that is copied, restored or made anew while it is in use."""

import shutil
from pathlib import Path

import pytest

from wipgate.adapters import Gate, StoreError

from support import limits
from support.pools import until
from support.postgres import schema_of


@pytest.fixture(params=["restored", "made anew"])
def replace(request, store, cli, tmp_path):
    """`replace()` takes a backup, and gives the call that puts it, or a new store with a longer log, in its place."""

    def back_up():
        if request.param == "restored":
            assert cli("store", "copy", store, tmp_path / "backup").status == 0
            return put_back
        with Gate.open(tmp_path / "backup") as new:
            new.configure(limits())
            for number in range(20):
                new.admit("t", repository="acme/api", priority=number)
        return put_back

    def put_back():
        if Path(store).is_dir():
            shutil.move(store, tmp_path / "old")
            shutil.move(tmp_path / "backup", store)
        else:
            request.getfixturevalue("postgres").sql(f"DROP SCHEMA {schema_of(store)} CASCADE")
            assert cli("store", "copy", tmp_path / "backup", store).status == 0

    return back_up


def test_a_follower_says_that_it_is_another_store(shift, replace):
    put_back = replace()
    shift.admit("t")
    events = shift.gate.follow("t", timeout=5)
    assert next(events).kind == "admitted"
    put_back()
    with pytest.raises(StoreError, match="restored or made anew") as raised:
        list(events)
    assert raised.value.code == "store_replaced"


def test_a_copy_names_the_jobs_whose_end_it_will_miss(shift, store, cli, tmp_path):
    shift.admit("done", "t")
    shift.do()
    with shift.gate.job() as job:
        copied = cli("store", "copy", store, tmp_path / "copy", "--json")
    assert (copied.status, copied.json["running"]) == (0, {job.dispatch: "t"})
    assert f"t's job {job.dispatch} has not ended" in copied.err
    assert cli("store", "copy", store, tmp_path / "later").err == ""


@pytest.mark.long_on_postgres
@pytest.mark.parametrize("jobs", [1, 2])
def test_work_starts_nothing_in_another_store_and_says_so(desk, replace, jobs):
    desk.admit("t")
    put_back = replace()
    work = desk.spawn("work", "--jobs", jobs)
    first = desk.running("t")
    until(lambda: desk.gate.show("t").jobs[0].status == "applied")
    put_back()
    desk.release("t")
    assert (work.wait(30), desk.pids("t"), desk.outcomes("t")) == (1, [first], [])
    assert "restored or made anew" in work.output()
