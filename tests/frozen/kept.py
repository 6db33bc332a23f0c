"""Opening copies of the kept files, and asking them what their release answered."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from contextlib import chdir, contextmanager, redirect_stdout
from http.client import HTTPConnection
from io import StringIO
from pathlib import Path
from unittest import mock
from urllib.parse import urlsplit

import psycopg

from wipgate.adapters._cli.main import main
from wipgate.adapters.history import from_store
from wipgate.policy import to_wire

from . import HERE
from support import WIPGATE
from support.postgres import schema_of

FORMATS = sorted(HERE.glob("format-*"), key=lambda folder: int(folder.name.removeprefix("format-")))
KINDS = ("sqlite", "postgres")


@contextmanager
def scratch():
    """An empty working folder, and none of the caller's settings."""
    clean = {name: value for name, value in os.environ.items() if not name.startswith(("WIPGATE_", "HERDR_", "RM_"))}
    with tempfile.TemporaryDirectory() as folder, chdir(folder), mock.patch.dict(os.environ, clean, clear=True):
        yield Path(folder).resolve()


@contextmanager
def connected(store):
    with psycopg.connect(store.partition("?")[0], options=f"-c search_path={schema_of(store)}") as connection:
        yield connection


def open_copy(folder, kind, postgres=None):
    """Into the working folder, where the stored configuration expects the receipts and the mirror."""
    shutil.copytree(folder / "freshness", ".", dirs_exist_ok=True)
    if kind == "sqlite":
        shutil.copytree(folder / "sqlite", "kept")
        os.chmod("kept", 0o700)
        return os.path.abspath("kept")
    store = postgres.new_store()
    with connected(store) as connection:
        connection.execute(f"CREATE SCHEMA {schema_of(store)}")
        connection.execute((folder / "postgres.sql").read_text())
    return store


def readable(store):
    """Migrated only if a reader asks for that."""
    if ask(store, "log")["json"].get("error", {}).get("code") == "store_needs_migration":
        assert ask(store, "store migrate")["exit"] == 0
    return store


def ask(store, question):
    """A question is a command line, or `history`, whose commands would answer as of today."""
    if question == "history":
        history = from_store(store)
        return {part: to_wire(getattr(history, part)) for part in ("tasks", "runs", "configs", "unusable")}
    with redirect_stdout(StringIO()) as out:
        status = main(["--store", store, "--json", *question.split()])
    # The commands in an answer name the copy that was asked.
    return {"exit": status, "json": json.loads(re.sub(r"--store ('[^']*'|[^ \"]+)", "--store STORE", out.getvalue()))}


def differences(then, now, path=""):
    """Where `now` is not `then` with keys added."""
    if isinstance(then, dict) and isinstance(now, dict):
        for key, value in then.items():
            yield from differences(value, now[key], f"{path}.{key}") if key in now else [f"{path}.{key} is gone"]
    elif isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        for index, pair in enumerate(zip(then, now, strict=True)):
            yield from differences(*pair, f"{path}[{index}]")
    elif then != now or isinstance(then, bool) != isinstance(now, bool):
        yield f"{path} was {then!r} and is {now!r}"


@contextmanager
def serving(store):
    """Gives `get(route)`, for the status, the media type and the body. `get.announced` is what the command printed."""
    command = [WIPGATE, "serve", "--json", "--port", "0", "--store", store]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:

        def get(route):
            connection = HTTPConnection(urlsplit(get.announced["url"]).netloc)
            try:
                connection.request("GET", route)
                reply = connection.getresponse()
                return reply.status, reply.headers.get_content_type(), reply.read().decode()
            finally:
                connection.close()

        try:
            lines = [process.stdout.readline()]
            while lines[-1] not in ("}\n", ""):
                lines.append(process.stdout.readline())
            get.announced = json.loads("".join(lines))
            yield get
        finally:
            process.kill()
