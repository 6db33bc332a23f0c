"""What keeps a command quick, as far as that can be told without a clock."""

import sqlite3
import subprocess
from contextlib import closing

from wipgate.adapters import Gate
from wipgate.adapters._store import schema
from wipgate.adapters._store.sqlite.connection import Connection
from wipgate.policy._queue import NEW
from wipgate.policy._time import FOR_EVER

from support import PYTHON, limits


def test_the_indexes_of_the_queue_have_the_numbers_of_its_rule():
    assert f"stage < {NEW}" == schema.STARTED
    assert f"stage >= {NEW}" == schema.UNSTARTED
    assert schema.UNSTARTED_AND_CLEAR.startswith(f"stage = {NEW} ")
    assert schema.CLEAR.endswith(f" < {FOR_EVER}")


def test_next_does_not_walk_past_held_tasks(tmp_path, monkeypatch):
    query, plans = Connection.query, []

    def explaining(connection, sql, parameters=()):
        if "FROM queue" in sql:
            plans.extend(row[-1] for row in query(connection, f"EXPLAIN QUERY PLAN {sql}", parameters))
        return query(connection, sql, parameters)

    with Gate.open(tmp_path) as gate:
        gate.configure(limits())
        gate.admit("fix", repository="acme/api")
        monkeypatch.setattr(Connection, "query", explaining)
        assert gate.next()
    assert any("COVERING INDEX queue_clear" in plan for plan in plans)
    assert not any("queue_new" in plan or "SCAN queue" in plan for plan in plans)


def test_capacity_imports_the_rules_of_no_other_part(tmp_path):
    with Gate.open(tmp_path) as gate:
        gate.configure(limits())
    code = "import sys; from wipgate.adapters._cli.main import main; main(sys.argv[1:]); print(*sys.modules)"
    arguments = ["capacity", "new", "--repo", "acme/api", "--store", tmp_path]
    imported = subprocess.check_output([PYTHON, "-c", code, *arguments], text=True).split()
    assert "wipgate.policy._capacity" in imported
    assert not {f"wipgate.policy._{part}" for part in ("readiness", "queue", "log", "explain", "pools")} & set(imported)


def test_a_new_store_and_its_copy_save_nothing_by_pages_that_are_smaller_than_a_sector(cli, folder, tmp_path):
    def page_size(database):
        with closing(sqlite3.connect(database)) as connection:
            return connection.execute("PRAGMA page_size").fetchall()

    with Gate.open(folder) as gate:
        gate.configure(limits())
    assert cli("store", "copy", folder, tmp_path / "copy").status == 0
    assert list(map(page_size, tmp_path.glob("*/*.sqlite3"))) == [page_size(":memory:")] * 2
