"""A real PostgreSQL in a temporary folder, run by an unprivileged user."""

import itertools
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import psycopg
import pytest

from .programs import require
from .proxy import Proxy

NOBODY = 65534
PASSWORD = "s3cret-of-the-test"
UNPRIVILEGED = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Postgres:
    def __init__(self, folder, *, durable, variables=None, connections=300, network=None):
        """With a `network`, it listens on every interface, and lets in clients from there."""
        self._variables = variables or {}
        self._programs = Path(require("pg_ctl")).resolve().parent
        self._folder, self._schemas = folder, itertools.count()
        self.port = free_port()
        (folder / "password").write_text(PASSWORD)
        (folder / "password").chmod(0o644)
        if UNPRIVILEGED:
            os.chown(folder, NOBODY, NOBODY)
        self._run("initdb", "--no-sync", "-U", "admin", "-E", "UTF8", "--no-locale", "-A", "md5", "--pwfile=password")
        settings = {
            "port": self.port,
            "listen_addresses": "'*'" if network else "'127.0.0.1'",
            "unix_socket_directories": "''",
            "max_connections": connections,
            "password_encryption": "md5",
            "fsync": "on" if durable else "off",
        }
        with open(folder / "data" / "postgresql.conf", "a") as file:
            file.writelines(f"{key} = {value}\n" for key, value in settings.items())
        if network:
            with open(folder / "data" / "pg_hba.conf", "a") as file:
                file.write(f"host all all {network} md5\n")
        self.start()
        self.sql(f"CREATE ROLE foreman LOGIN PASSWORD '{PASSWORD}'")
        self.sql("GRANT CREATE ON DATABASE postgres TO foreman")

    def start(self):
        self._run("pg_ctl", "start", "--wait", "--log=log")

    def stop(self, mode="fast"):
        """`immediate` is a crash."""
        self._run("pg_ctl", "stop", "--wait", f"--mode={mode}")

    def restart(self, mode="fast"):
        self.stop(mode)
        self.start()

    def log(self):
        return (self._folder / "log").read_text()

    def terminate_backends(self):
        self.sql("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'foreman'")

    def sql(self, statement, *parameters):
        """As the superuser."""
        with psycopg.connect(self._url("admin", self.port), autocommit=True) as connection:
            cursor = connection.execute(statement, parameters or None)
            return cursor.fetchall() if cursor.description else None

    def new_store(self, *, grace_seconds=3, port=None):
        """The URL of a store that does not exist yet. It ends in the schema, so a suffix names another."""
        schema = f"store_{next(self._schemas)}"
        return f"{self._url('foreman', port or self.port)}?grace_seconds={grace_seconds}&schema={schema}"

    @staticmethod
    def _url(role, port):
        return f"postgresql://{role}:{PASSWORD}@127.0.0.1:{port}/postgres"

    def _run(self, program, *arguments):
        command = [self._programs / program, "-D", "data", *arguments]
        done = subprocess.run(
            command, cwd=self._folder, env=self._variables, capture_output=True, text=True, **UNPRIVILEGED
        )
        assert done.returncode == 0, done.stdout + done.stderr


def schema_of(store):
    return store.rpartition("=")[2]


@contextmanager
def running_postgres(*, durable=False, parent=None, **settings):
    """Unless `durable`, it survives its own crash but not the machine's."""
    folder = Path(tempfile.mkdtemp(prefix="wipgate-postgres-", dir=parent))
    try:
        server = Postgres(folder, durable=durable, **settings)
        try:
            yield server
        finally:
            if (folder / "data" / "postmaster.pid").exists():
                server.stop("immediate")
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture(scope="session")
def postgres():
    with running_postgres() as server:
        yield server


@pytest.fixture
def proxy(postgres):
    with closing(Proxy(postgres.port)) as proxy:
        yield proxy
