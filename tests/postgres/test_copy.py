"""`store copy`, in both directions."""

from contextlib import closing
from types import SimpleNamespace

import pytest

from wipgate.adapters import Gate, Pools, StoreError, WipgateError
from wipgate.adapters._store import copy
from wipgate.adapters._store.location import open_store
from wipgate.adapters._store.schema import LAYOUT
from wipgate.adapters.testing import Clock

from support import NOW, limits
from support.factory import ROSTER, Factory
from support.pools import Wrappers, states, until
from support.postgres import PASSWORD

# They sort one way by code point, another in UTF-16, and a third in most locales.
NAMES = ["Z", "a", "ä", "a\u0308", "\uff5e", "😀", "任务", "it's", "50%?", "back\\slash", "$1"]


@pytest.fixture(params=["to-postgres", "to-sqlite"])
def stores(request, folder, postgres):
    pair = [str(folder), postgres.new_store(grace_seconds=1)]
    source, destination = pair if request.param == "to-postgres" else reversed(pair)
    return SimpleNamespace(source=source, destination=destination)


def rows(location):
    with closing(open_store(location, None)) as store, store.read() as transaction:
        return {table: set(transaction.query(f"SELECT * FROM {table}")) for table in LAYOUT}


def one_task(location, name="t"):
    with Gate.open(location) as gate:
        gate.configure(limits())
        gate.start(name, repository="acme/api")


def fill(location, folder):
    with Gate.open(location, clock=Clock()) as gate, Factory(gate, location, folder) as factory:
        factory.quota(quick=12.5, deep=0)
        factory.verifying("verifying", policies=[factory.file()], contract=factory.file())
        factory.admit("corrected", profile="bounded")
        factory.work("corrected")
        factory.work("corrected", verdict="blocking")
        budgets = [{"cost": 100, "per": "1h", "estimate": 0.5}]
        gate.configure(limits(30, 30, worker_kinds=ROSTER, task_budgets=budgets))
        factory.admit("corrected", profile="bounded", lane="docs", brief="Zoë's brief", branch="fix")
        for name in NAMES:
            factory.send(name, repository="acme/web")
        gate.close_task("😀", outcome="merged")
        gate.enroll("Z")
        gate.escalate("a", code="stuck")
        gate.hold("ä", reason="Zoë's „review“")
        factory.admit("later", after=["verifying"], exclude_kinds=["deep"])
        with gate.supervise():
            gate.hold(reason="A move.")
    with Pools.open(location, clock=Clock()) as pools:
        for number in range(copy.BATCH + 1):
            with pools.slot("ci", repository="acme/api", lane=NAMES[number % len(NAMES)], head="a" * 40):
                pass


def test_there_and_back_gives_the_same_status_view_and_history(stores, postgres, tmp_path, cli, monkeypatch):
    def seen(location):
        asked = (["status"], ["ready", "--limit", 50])
        return [cli(*each, "--now", NOW.isoformat(), "--json", "--store", location).json for each in asked]

    fill(stores.source, tmp_path)
    history, (status, view) = rows(stores.source), seen(stores.source)
    assert [table for table, each in history.items() if not each] == ["attended"]
    assert (len(history["revisions"]), len(view["items"])) == (2, 13)
    assert status["tasks"]["global"]["counts"]["in_flight"] >= 12

    there = cli("store", "copy", stores.source, stores.destination)
    assert (there.status, there.out.partition(" to ")[0]) == (0, "Copied 14 tasks, 501 runs, 2 revisions")
    monkeypatch.setattr(copy, "BATCH", 2)  # So that every table takes several.
    back = postgres.new_store() if "://" in stores.source else tmp_path / "back"
    again = cli("store", "copy", stores.destination, back, "--json")
    assert again.json["rows"] == {table: len(each) for table, each in history.items()}
    assert PASSWORD not in there.out + again.out

    for location in (stores.source, stores.destination, back):
        assert rows(location) == history
        assert seen(location) == [status, view]
    with Pools.open(stores.destination) as pools, pools.slot("ci", repository="acme/api") as slot:
        assert slot.id == "r-502"


def test_a_store_that_is_not_empty_is_refused_and_so_is_the_source_itself(stores, cli):
    one_task(stores.source)
    with Pools.open(stores.destination) as pools, pools.slot("ci", repository="acme/api"):
        pass
    for destination in (stores.destination, stores.source):
        before = rows(destination)
        ran = cli("store", "copy", stores.source, destination, "--json")
        assert (ran.status, ran.json["error"]["code"]) == (2, "store_not_empty")
        assert PASSWORD not in ran.out + ran.err
        assert rows(destination) == before


def test_a_missing_source_creates_nothing(stores, cli):
    assert cli("store", "copy", stores.source, stores.destination, "--json").json["error"]["code"] == "not_configured"
    with pytest.raises(WipgateError, match="has no configuration"):
        rows(stores.destination)


def test_a_url_too_many_is_refused_without_its_password(folder, postgres, cli):
    ran = cli("store", "copy", "from", folder, postgres.new_store())
    assert ran.status == 2
    assert PASSWORD not in ran.out + ran.err


def test_it_is_refused_while_a_run_holds_a_slot(stores, cli):
    with Pools.open(stores.source) as pools, pools.slot("ci", repository="acme/api"):
        ran = cli("store", "copy", stores.source, stores.destination, "--json")
    assert (ran.status, ran.json["error"]["code"]) == (2, "store_in_use")
    assert "r-1" in ran.json["error"]["message"]
    assert cli("store", "copy", stores.source, stores.destination).status == 0
    assert states(stores.destination) == ["succeeded"]


def test_a_dead_holder_does_not_block_it_for_good_nor_hold_a_slot_in_the_copy(stores, cli):
    with closing(Wrappers()) as start:
        start.ci("--store", stores.source).runs().kill()
    if shared := "://" in stores.source:
        assert cli("store", "copy", stores.source, stores.destination).status == 2
        assert cli("cancel", "r-1", "--store", stores.source).status == 0
    until(lambda: cli("store", "copy", stores.source, stores.destination).status == 0)
    assert states(stores.destination) == ["cancelled" if shared else "lost"]


def test_a_failed_copy_allows_nothing_and_leaves_room_for_a_second_try(stores, cli, monkeypatch, tmp_path):
    def fail_at_the_last_table(original, copied, table):
        if table == "runs":
            raise StoreError("store_full", "A stand-in for a full disk.")
        return copy_table(original, copied, table)

    one_task(stores.source)
    copy_table = copy._copy_table
    with monkeypatch.context() as patch:
        patch.setattr(copy, "_copy_table", fail_at_the_last_table)
        assert cli("store", "copy", stores.source, stores.destination).status == 1
    assert not any(rows(stores.destination).values())
    for command in (
        ["start", "u", "--repo", "acme/api", "--store", stores.destination],
        ["store", "copy", stores.destination, tmp_path / "backup"],
    ):
        assert cli(*command, "--json").json["error"]["code"] == "not_configured"
    assert cli("store", "copy", stores.source, stores.destination).status == 0
    assert rows(stores.destination) == rows(stores.source)


def test_a_copy_that_reads_back_differently_is_not_kept(folder, postgres, cli):
    one_task(folder)
    with closing(open_store(folder, None)) as store, store.write() as transaction:
        transaction.execute("UPDATE tasks SET repository = ?", (b"bytes, which only SQLite takes for text",))
    ran = cli("store", "copy", folder, destination := postgres.new_store(), "--json")
    assert (ran.status, ran.json["error"]["code"]) == (1, "copy_differs")
    assert not any(rows(destination).values())


def test_the_damage_of_the_original_is_reported(stores, cli):
    one_task(stores.source)
    with closing(open_store(stores.source, None)) as store, store.write() as transaction:
        transaction.execute("UPDATE tasks SET standing = 0")
    ran = cli("store", "copy", stores.source, stores.destination, "--json")
    assert (ran.status, ran.json["error"]["code"]) == (1, "store_damaged")


SQLITE_COLUMNS = """SELECT t.name, c.name, c.pk > 0 FROM sqlite_schema t, pragma_table_info(t.name) c
    WHERE t.type = 'table' ORDER BY c.cid"""
# The two that are left out describe the store itself, and its connections.
POSTGRES_COLUMNS = """SELECT relname::text, attname::text, attnum = ANY (indkey) FROM pg_class
    JOIN pg_attribute ON attrelid = pg_class.oid AND attnum > 0
    LEFT JOIN pg_index ON indrelid = pg_class.oid AND indisprimary
    WHERE relnamespace = current_schema()::regnamespace AND relkind = 'r' AND relname NOT IN ('format', 'absences')
    ORDER BY attnum"""


def test_the_layout_names_every_table_column_and_key(stores):
    one_task(stores.source)
    found = {}
    with closing(open_store(stores.source, None)) as store, store.read() as transaction:
        for table, column, is_key in transaction.query(POSTGRES_COLUMNS if store.shared else SQLITE_COLUMNS):
            found.setdefault(table, []).append((column, is_key))
    # Each folder counts its own commits.
    found.pop("commits", None)
    assert found == {
        table: [(column, index < key_width) for index, column in enumerate(columns)]
        for table, (columns, key_width) in LAYOUT.items()
    }
