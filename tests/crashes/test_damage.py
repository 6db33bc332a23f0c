"""A store that is cut short or garbled. Either `check` notices, or every answer is right; nothing gives a traceback."""

import os
import random
import shutil
from contextlib import suppress

import pytest

from wipgate.adapters import Gate, Pools, WipgateError
from wipgate.adapters._store.schema import LAYOUT

from support import limits
from support.postgres import schema_of

pytestmark = pytest.mark.long_on_postgres

PLACES = int(os.environ.get("DAMAGE_PLACES", 25))
REPO = ("--repo", "acme/api")
# With the exit status on the sound store, where three tasks have the three slots.
COMMANDS = {
    ("check",): 0,
    ("status",): 0,
    ("ready",): 0,
    ("capacity", "new", *REPO): 75,
    ("start", "new", *REPO): 75,
    ("start", "t-1"): 3,
}


def fill(gate, location):
    gate.configure(limits(3, 3, worker_kinds=[{"name": "quick"}]))
    gate.quota("quick", remaining=5)
    for task in ("t-0", "t-1", "t-2"):
        with gate.dispatch(task, repository="acme/api"):
            pass
    gate.close_task("t-0", outcome="merged")
    with Pools.open(location) as pools, pools.slot("ci", repository="acme/api", lane="main", head="a" * 40):
        pass
    gate.admit("t-3", repository="acme/api")
    gate.record("t-3", role="developer")


def is_noticed(cli, location, what):
    """An exception other than wipgate's own fails the test by itself."""
    answers = {command: cli(*command, "--json") for command in COMMANDS}
    with suppress(WipgateError), Pools.open(location) as pools, pools.slot("ci", repository="acme/api", timeout=0):
        pass
    if answers["check",].status == 0:
        assert {command: ran.status for command, ran in answers.items()} == COMMANDS, what
    return answers["check",].status != 0


def cut(data, place, chance):
    return data[:place]


def flip_a_bit(data, place, chance):
    return data[:place] + bytes([data[place] ^ 1 << chance.randrange(8)]) + data[place + 1 :]


def spoil_a_sector(data, place, chance):
    start = place - place % 512
    return data[:start] + chance.choice([bytes(512), chance.randbytes(512)]) + data[start + 512 :]


@pytest.mark.parametrize("name", ["wipgate.sqlite3", "wipgate.sqlite3-wal"])
def test_damage_at_seeded_places(cli, folder, tmp_path, name):
    with Gate.open(original := tmp_path / "original") as gate:
        fill(gate, original)
        # What a crash leaves: the log has every write.
        shutil.copytree(original, crashed := tmp_path / "crashed")
    source = crashed if name.endswith("-wal") else original
    data = (source / name).read_bytes()
    places = [place for place, byte in enumerate(data) if byte]
    shutil.copytree(source, folder)
    assert not is_noticed(cli, folder, "no damage")
    noticed = 0
    for seed in range(PLACES):
        chance = random.Random(seed)
        damage, place = chance.choice([cut, spoil_a_sector, *[flip_a_bit] * 4]), chance.choice(places)
        shutil.rmtree(folder)
        shutil.copytree(source, folder)
        (folder / name).write_bytes(damage(data, place, chance))
        noticed += is_noticed(cli, folder, f"seed {seed}: {damage.__name__} at {place}")
    assert noticed


def change(gate, statement):
    with gate._store.write() as transaction:
        transaction.execute(statement)


@pytest.mark.parametrize(
    "statement",
    [
        """UPDATE revisions SET document = replace(document, '"in_flight":3', '"in_flight":7')""",
        "UPDATE tasks SET record = replace(record, 'developer', 'develnper') WHERE name = 't-1'",
        "UPDATE tasks SET repository = 'no repository'",
        "UPDATE tasks SET name = '' WHERE name = 't-3'",
        "UPDATE notes SET record = '{'",
        "UPDATE runs SET arrived_at = 'noon', ended_at = NULL",
        "UPDATE runs SET arrived_at = '2027-01-05T12:00:00'",
        "UPDATE runs SET weight = 0, ended_at = NULL",
        "UPDATE runs SET subject = '['",
        "DELETE FROM tasks WHERE name = 't-1'",
        "DELETE FROM revisions",
        "DROP INDEX runs_unfinished",
        *(f"DROP TABLE {table}" for table in LAYOUT),
    ],
)
def test_check_notices_a_garbled_row_or_a_dropped_table(cli, gate, store, statement):
    fill(gate, store)
    change(gate, statement)
    assert is_noticed(cli, store, statement)


@pytest.mark.parametrize("table", ["runs", "tasks", "notes", "revisions", "handles"])
def test_a_column_of_the_wrong_type(cli, folder, tmp_path, table):
    """SQLite takes any value in any column, and one flipped bit makes bytes of a text."""
    with Gate.open(original := tmp_path / "original") as gate:
        fill(gate, original)
        change(gate, "UPDATE runs SET ended_at = NULL, outcome = NULL")
    for column in LAYOUT[table].columns:
        if column != "number":
            shutil.rmtree(folder, ignore_errors=True)
            with Gate.open(shutil.copytree(original, folder)) as gate:
                change(gate, f"UPDATE {table} SET {column} = CAST({column} AS BLOB)")
            is_noticed(cli, folder, column)


@pytest.mark.parametrize("table", ["format", "absences"])
def test_a_dropped_table_of_postgres_is_not_taken_for_a_new_store(cli, postgres, monkeypatch, table):
    monkeypatch.setenv("WIPGATE_STORE", store := postgres.new_store())
    with Gate.open(store) as gate:
        fill(gate, store)
    postgres.sql(f"DROP TABLE {schema_of(store)}.{table}")
    assert is_noticed(cli, store, table)
    assert cli("start", "new", *REPO).status != 0
