"""A store that cannot be used says why, allows nothing, and never shows its password."""

import os
import socket
import sys
import traceback
from urllib.parse import quote

import pytest

from wipgate.adapters import Gate, WipgateError
from wipgate.adapters._store import tasks
from wipgate.adapters._store.postgres import wire
from wipgate.adapters._store.protocol import OneTask

from support import PYTHON, limits, run
from support.postgres import PASSWORD, schema_of

ODD = "zq@x/y?z&k=%41:é #'\\\"qz"


@pytest.fixture
def url(postgres):
    store = postgres.new_store()
    with Gate.open(store) as gate:
        gate.configure(limits())
    return store


@pytest.fixture
def role(postgres, url):
    """A role with no rights, and the store's URL for it."""
    name = f"of_{schema_of(url)}"
    postgres.sql(f"CREATE ROLE {name} LOGIN PASSWORD '{PASSWORD}'")
    return name, url.replace("foreman", name)


@pytest.fixture
def refusal(cli, tmp_path):
    """The code and message with which the library and the commands that let work begin all fail."""

    def refusal(store, secrets=(PASSWORD,)):
        with pytest.raises(WipgateError) as failed, Gate.open(store) as gate:
            gate.start("t", repository="acme/api")
        said = ["".join(traceback.format_exception(failed.value)), repr(failed.value)]
        for command in (("start", "t"), ("run", "--pool", "ci", "--json")):
            ran = cli(*command, "--store", store, "--repo", "acme/api", "--", "touch", tmp_path / "ran")
            assert ran.status in (1, 2)
            said += [ran.out, ran.err]
        assert (ran.json["error"]["code"], (tmp_path / "ran").exists()) == (failed.value.code, False)
        assert [text for text in said for secret in secrets if secret in text] == []
        return failed.value.code, str(failed.value)

    return refusal


@pytest.fixture
def unused():
    """A port that is ours, and where nobody listens."""
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        yield ours


def test_a_server_that_is_down(postgres, unused, refusal):
    code, words = refusal(postgres.new_store(port=(port := unused.getsockname()[1])))
    assert (code, f"foreman@127.0.0.1:{port}" in words) == ("store_unreachable", True)


def test_a_server_that_never_greets(postgres, unused, monkeypatch):
    unused.listen()
    monkeypatch.setenv("PGCONNECT_TIMEOUT", "2")
    with Gate.open(postgres.new_store(port=unused.getsockname()[1])) as gate, pytest.raises(WipgateError) as failed:
        gate.capacity("t", repository="acme/api")
    assert (failed.value.code, "timeout" in str(failed.value)) == ("store_unreachable", True)


def test_a_server_that_falls_silent_within_a_transaction(url, proxy, monkeypatch):
    def ask(gate):
        with gate._store.write() as transaction:
            monkeypatch.setattr(wire.Wire.send, "__defaults__", (0.2,))
            proxy.freeze()
            transaction.query("SELECT 1")

    with Gate.open(proxy.to(url)) as gate, pytest.raises(WipgateError, match="stays silent") as failed:
        ask(gate)
    assert failed.value.code == "store_unreachable"


@pytest.fixture(params=["user part", "query", "variable", "file"])
def with_password(request, monkeypatch, tmp_path):
    def give(store, password):
        bare, file = store.replace(f":{PASSWORD}@", "@"), tmp_path / "passwords"
        monkeypatch.setenv("PGPASSFILE", str(file))
        match request.param:
            case "user part":
                return store.replace(PASSWORD, quote(password, safe=""))
            case "query":
                return f"{bare}&password={quote(password, safe='')}"
            case "variable":
                monkeypatch.setenv("PGPASSWORD", password)
            case "file":
                file.write_text("*:*:*:*:" + password.replace("\\", "\\\\").replace(":", "\\:") + "\n")
                file.chmod(0o600)
        return bare

    return give


def test_an_odd_password_works_and_shows_nowhere_right_or_wrong(
    postgres, url, role, with_password, refusal, cli, tmp_path
):
    name, store = role
    postgres.sql(f"GRANT foreman TO {name}; ALTER ROLE {name} PASSWORD $quoted${ODD}$quoted$")
    right, page = ("--store", with_password(store, ODD)), tmp_path / "page.html"
    commands = [("status",), ("status", "--json"), ("status", "--html", page), ("check",), ("workflow-readiness",)]
    answers = [cli(*command, *right) for command in commands]
    assert [each.status for each in answers] == [0] * len(commands)
    assert not any(part in f"{answers}{page.read_text()}" for part in ("zq@", "zq%40"))
    assert refusal(with_password(store, f"{ODD}!"), ["zq@", "zq%40"])[0] == "store_denied"


def test_no_password_or_one_that_the_refusal_happens_to_contain(url, refusal, monkeypatch, tmp_path):
    monkeypatch.setenv("PGPASSFILE", str(tmp_path / "none"))
    assert refusal(url.replace(f":{PASSWORD}", ""))[0] == "store_denied"
    assert refusal(url.replace(PASSWORD, "FATAL"), ["FATAL"])[0] == "store_denied"


def test_libpqs_variables_name_the_server(postgres, url, cli, monkeypatch):
    given = {"HOST": "127.0.0.1", "PORT": postgres.port, "USER": "foreman", "PASSWORD": PASSWORD}
    for name, value in (given | {"DATABASE": "postgres"}).items():
        monkeypatch.setenv(f"PG{name}", str(value))
    assert cli("start", "t", "--repo", "acme/api", "--store", f"postgresql://?schema={schema_of(url)}").status == 0
    assert cli("start", "t", "--store", url).status == 3


@pytest.mark.parametrize(
    "store",
    [
        "postgresql://me:zq1@zq2@{at}/db",
        "postgresql://me:zq1/zq2@{at}/db",
        "postgresql://me:zq1%zq2@{at}/db",
        "postgresql://me:zq1%00zq2@{at}/db",
        "postgresql://me:zq1%ffzq2@{at}/db",
        "postgresql://me:zq1/db",
        "postgresql://me:zq1@[{at}/db",
        "postgresql://{at}/db?password=zq1&zq2",
        "postgresql://{at}/db?password=zq1=zq2",
        "postgresql://{at}/db?PASSWORD=zq1",
        "postgresql://?password=zq1@{at}",
        "postgresql://me:zq1@{at}/db?schema=A;b",
        "postgresql://me:zq1@{at}/db?grace_seconds=0",
        "postgresql:/me:zq1@{at}/db",
        "postgresql+psycopg://me:zq1@{at}/db",
        "host=127.0.0.1 password=zq1",
    ],
)
def test_a_malformed_url_is_not_repeated(unused, refusal, store):
    at = f"127.0.0.1:{unused.getsockname()[1]}"
    assert refusal(store.format(at=at), ["zq1", "zq2"])[0] == "invalid_store"


def test_a_host_name_that_cannot_be_encoded(refusal):
    assert refusal(f"postgresql://me:{PASSWORD}@../db")[0] == "store_unreachable"


def test_each_missing_right_is_named_until_all_are_granted(postgres, url, role, refusal, cli):
    (name, store), schema = role, schema_of(url)
    for lacking, grant in [
        ("schema", f"USAGE ON SCHEMA {schema}"),
        ("table", f"SELECT ON ALL TABLES IN SCHEMA {schema}"),
        ("table", f"INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA {schema}"),
    ]:
        code, words = refusal(store)
        assert (code, f"permission denied for {lacking}" in words) == ("store_denied", True)
        postgres.sql(f"GRANT {grant} TO {name}")
    assert cli("run", "--store", store, "--pool", "ci", "--repo", "acme/api", "--", "true").status == 0


def test_a_first_use_needs_the_right_to_create_or_a_schema_of_its_own(postgres, role):
    name, store = role
    with Gate.open(f"{store}_new") as gate:
        with pytest.raises(WipgateError, match="permission denied for database") as failed:
            gate.configure(limits())
        assert failed.value.code == "store_denied"
        postgres.sql(f"CREATE SCHEMA {schema_of(store)}_new AUTHORIZATION {name}")
        assert gate.configure(limits()).revision == 1


def test_a_read_only_server(url, refusal, monkeypatch):
    monkeypatch.setenv("PGOPTIONS", "-c default_transaction_read_only=on")
    assert refusal(url)[0] == "store_read_only"


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ("UPDATE {}.format SET version = version + 1", "store_too_new"),
        ("DELETE FROM {}.format", "store_damaged"),
        ("DROP TABLE {0}.tasks, {0}.runs CASCADE", "store_damaged"),
    ],
)
def test_a_newer_or_damaged_store(postgres, url, refusal, change, code):
    postgres.sql(change.format(schema_of(url)))
    assert refusal(url)[0] == code


@pytest.mark.parametrize("state", ["42P05", "26000", "42601", "XX000"])
def test_only_damage_is_called_damage(postgres, url, refusal, state):
    schema = schema_of(url)
    body = f"BEGIN RAISE SQLSTATE '{state}'; END"
    postgres.sql(f"CREATE FUNCTION {schema}.fail() RETURNS trigger LANGUAGE plpgsql AS $${body}$$")
    for table in ("tasks", "runs"):
        postgres.sql(f"CREATE TRIGGER fail BEFORE INSERT ON {schema}.{table} EXECUTE FUNCTION {schema}.fail()")
    assert refusal(url)[0] == "store_unavailable"


@pytest.mark.parametrize("only", [None, OneTask(tasks.by_name("other"))], ids=["whole store", "one task"])
def test_a_busy_store_names_the_holder(url, refusal, monkeypatch, only):
    monkeypatch.setattr("wipgate.adapters._store.postgres.store.LOCK_WAIT_SECONDS_MAX", 0)
    monkeypatch.setitem(wire._SERVER, "lock_timeout", "10ms")
    with Gate.open(url) as holder, holder._store.write(only=only) as transaction:
        ((backend,),) = transaction.query("SELECT pg_backend_pid()")
        code, words = refusal(url)
        with pytest.raises(WipgateError, match="another thread of this process"):
            holder.admit("t", repository="acme/api")
    assert code == "store_busy"
    assert f"wipgate {os.getpid()} on {socket.gethostname()}"[:63] in words
    assert f"(role foreman from 127.0.0.1, server process {backend})" in words


def test_a_missing_extra_gives_the_install_command(url, refusal, monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    code, words = refusal(url)
    assert (code, "pip install 'wipgate[postgres]'" in words) == ("missing_extra", True)


def test_sqlite_does_not_import_psycopg():
    script = """
import sys
from wipgate.adapters._cli.main import main
assert main(["run", "--pool", "ci", "--repo", "acme/api", "--", "true"]) == main(["status"]) == 0
sys.exit("psycopg" in sys.modules)
"""
    assert run(PYTHON, "-c", script).status == 0
