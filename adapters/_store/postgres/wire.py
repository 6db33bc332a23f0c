"""One connection. It uses psycopg's libpq layer, since a cursor cannot give up on a silent server."""

import itertools
import json
import os
import re
import select
import time
import weakref
from collections.abc import Sequence
from typing import Any

import psycopg
from psycopg import pq
from psycopg.adapt import Transformer

from ..._system.host import host_name
from .address import Address
from .faults import NOT_SUPPORTED, Broken, Full, Refused, connection_fault

CONNECT_SECONDS_MAX = 5
REPLY_SECONDS_MAX = 10.0
# Of libpq for pipeline mode, and of the server for idle_session_timeout.
VERSION_MIN = 14

Statement = tuple[str, Sequence[object]]

# Both sides give up on a silent peer after about eleven seconds.
_CLIENT = {
    "connect_timeout": ("PGCONNECT_TIMEOUT", str(CONNECT_SECONDS_MAX)),
    "keepalives_idle": ("", "5"),
    "keepalives_interval": ("", "2"),
    "keepalives_count": ("", "3"),
    "tcp_user_timeout": ("", "11000"),
}
_SERVER = {
    "tcp_keepalives_idle": "5",
    "tcp_keepalives_interval": "2",
    "tcp_keepalives_count": "3",
    "tcp_user_timeout": "11s",
    # A lock is asked for again and again, so that a long wait can be told from a silent server.
    "lock_timeout": "2s",
    "statement_timeout": "0",
    # A stopped client must not keep the owner lock, yet must keep its leases.
    "idle_in_transaction_session_timeout": "30s",
    "idle_session_timeout": "0",
    "TimeZone": "UTC",
    "DateStyle": "ISO",
    # Every query has its index. A plan made while a table was small would scan it for ever.
    "enable_seqscan": "off",
    "enable_bitmapscan": "off",
    "jit": "off",
}
# Holders on other hosts outlive a crash of the server, so every commit is flushed.
# The settings last for the session if its backend is the one named, and otherwise for the transaction.
_SET = """SELECT pg_backend_pid(), count(set_config(key, value, pg_backend_pid() <> ?::bigint)) FROM (
    SELECT * FROM json_each_text(?)
    UNION ALL SELECT 'synchronous_commit', 'on' WHERE current_setting('synchronous_commit') = 'off') AS settings"""
_NO_BACKEND = 0
_SILENT = "the server stays silent"


def connect(address: Address) -> "psycopg.Connection[Any]":
    defaults = {key: value for key, (variable, value) in _CLIENT.items() if variable not in os.environ}
    settings: dict[str, Any] = defaults | address.settings | {"client_encoding": "UTF8"}
    try:
        return psycopg.connect(autocommit=True, **settings)
    except (psycopg.Error, UnicodeError) as error:
        raise connection_fault(str(error)) from None


class Wire:
    """It serves one thread at a time. After Broken, or any interruption, it is closed.

    While it is `pooled` the server session may be another client's next, so nothing outlasts a transaction:
    statements have no names, and each BEGIN brings the settings.
    """

    def __init__(self, address: Address) -> None:
        connection = connect(address)
        self.close = weakref.finalize(self, _close, connection, os.getpid())
        self.close.atexit = False
        self.socket, self.pooled = connection.fileno(), True
        self._libpq, self._loader = connection.pgconn, Transformer(connection)
        settings = _SERVER | {"search_path": f'"{address.schema}"'}
        if not {"application_name", "fallback_application_name"} & connection.info.get_parameters().keys():
            # By this others tell who keeps them waiting. Given on connecting, PgBouncer would leave it for the next.
            settings["application_name"] = f"wipgate {os.getpid()} on {host_name()}"
        self._settings = json.dumps(settings)
        self._prepared: dict[str, bytes] = {}
        self._names = (b"s%d" % number for number in itertools.count())
        try:
            _require_version("libpq", pq.version())
            _require_version("the server", connection.info.server_version)
            # A pooler greets with a number of its own making.
            greeted_by = connection.info.backend_pid
            self._libpq.enter_pipeline_mode()
            self.pooled = self._set_for(greeted_by) != greeted_by
        except BaseException as error:
            self.close()
            if isinstance(error, Broken) and str(error) == _SILENT:
                raise Full("it greets and then stays silent, as a pooler does whose pool is used up") from None
            raise

    def own_session(self) -> None:
        """For one whose pooler is known to keep the server session for it, and to clear that afterwards."""
        self._set_for(self._set_for(_NO_BACKEND))
        self.pooled = False

    def roll_back(self) -> None:
        """If a transaction is open."""
        if self.close.alive and self._libpq.transaction_status != pq.TransactionStatus.IDLE:
            try:
                self.send([("ROLLBACK", ())])
            except (Broken, Refused):
                self.close()

    def send(self, statements: Sequence[Statement], seconds: float = REPLY_SECONDS_MAX) -> list[Any]:
        """Run them in one round trip, and give the rows of the last."""
        return self.send_all(statements, seconds)[-1]

    def send_all(self, statements: Sequence[Statement], seconds: float = REPLY_SECONDS_MAX) -> list[list[Any]]:
        try:
            expected = [each for statement in statements for each in self._queue(*statement)]
            self._libpq.pipeline_sync()
            results = self._receive(time.monotonic() + seconds)
            failed = next((at for at, each in enumerate(results) if each.status == pq.ExecStatus.FATAL_ERROR), None)
            if failed is not None:
                for sql in expected[failed:]:
                    self._prepared.pop(sql or "", None)
        except BaseException as error:
            self.close()
            if isinstance(error, psycopg.Error):
                raise Broken(str(error)) from None
            raise
        if failed is not None:
            raise _refusal(results[failed])
        return [self._rows(result) for result, aside in zip(results, expected, strict=True) if aside is None]

    def notifications(self) -> list[tuple[str, str]]:
        """Those since the last call, each as its channel and its message."""
        try:
            self._libpq.consume_input()
            return [
                (each.relname.decode(), each.extra.decode(errors="replace"))
                for each in iter(self._libpq.notifies, None)
            ]
        except psycopg.Error as error:
            self.close()
            raise Broken(str(error)) from None

    def _set_for(self, backend: int) -> int:
        """Gives the backend that answered."""
        return int(self.send([(_SET, (backend, self._settings))])[0][0])

    def _rows(self, result: pq.abc.PGresult) -> list[Any]:
        if not result.ntuples:
            return []
        self._loader.set_pgresult(result)
        return self._loader.load_rows(0, result.ntuples, tuple)

    def _queue(self, sql: str, parameters: Sequence[object]) -> tuple[str | None, ...]:
        """For each result to come, None if it is the answer, or else the statement that it prepares or adds."""
        values = [None if each is None else str(each).encode() for each in parameters]
        if sql.startswith(("LISTEN", "UNLISTEN", "CREATE", "ALTER", "GRANT")):
            self._libpq.send_query_params(sql.encode(), values)
            return (None,)
        if self.pooled:
            self._libpq.send_query_params(_numbered(sql), values)
            if not sql.startswith("BEGIN"):
                return (None,)
            self._queue(_SET, (_NO_BACKEND, self._settings))
            return (None, _SET)
        if is_new := sql not in self._prepared:
            self._prepared[sql] = next(self._names)
            self._libpq.send_prepare(self._prepared[sql], _numbered(sql))
        self._libpq.send_query_prepared(self._prepared[sql], values)
        return (sql, None) if is_new else (None,)

    def _receive(self, deadline: float) -> list[pq.abc.PGresult]:
        libpq, results = self._libpq, list[pq.abc.PGresult]()
        poll = select.poll()
        while True:
            poll.register(self.socket, select.POLLIN | (select.POLLOUT if libpq.flush() else 0))
            if not poll.poll(max(0.0, deadline - time.monotonic()) * 1000):
                raise Broken(_SILENT)
            libpq.consume_input()
            while not libpq.is_busy():
                if (result := libpq.get_result()) is None:
                    if libpq.status != pq.ConnStatus.OK:
                        raise Broken("the server closed the connection")
                elif result.status == pq.ExecStatus.PIPELINE_SYNC:
                    return results
                elif result.error_field(pq.DiagnosticField.SEVERITY_NONLOCALIZED) in (b"FATAL", b"PANIC"):
                    raise Broken(str(_refusal(result)))
                else:
                    results.append(result)


def _numbered(sql: str) -> bytes:
    numbers = itertools.count(1)
    return re.sub(r"\?", lambda _: f"${next(numbers)}", sql).encode()


def _require_version(part: str, number: int) -> None:
    if (major := number // 10000) < VERSION_MIN:
        raise Refused(NOT_SUPPORTED, f"{part} has version {major}, and must have {VERSION_MIN} or later")


def _refusal(result: pq.abc.PGresult) -> Refused:
    fields = (pq.DiagnosticField.SQLSTATE, pq.DiagnosticField.MESSAGE_PRIMARY)
    return Refused(*((result.error_field(field) or b"").decode(errors="replace") for field in fields))


def _close(connection: "psycopg.Connection[Any]", owner: int) -> None:
    # Closing says goodbye to the server, which a forked child must not do for its parent.
    if os.getpid() == owner:
        connection.close()
