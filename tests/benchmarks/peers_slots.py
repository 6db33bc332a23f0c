"""DBOS, Dagster and Prefect at taking and releasing a free slot, beside wipgate and the floor.

Each keeps its state in SQLite, in the same folder, with its telemetry off and its own durability settings.
"""

import os
import subprocess
import sys
import time
import uuid
from contextlib import contextmanager
from importlib.metadata import version
from statistics import median

from harness import duration, interleaved, sqlite_floor
from parts.pools import taking_slots

from support.postgres import free_port

COLUMNS = ("Peer", "Median", "Floor", "wipgate", "Peer / floor", "Peer / wipgate")
POLL_SECONDS = 0.001
SERVER_START_SECONDS = 120


@contextmanager
def dbos(folder):
    """It has no bare slot, so an empty workflow goes through a queue of concurrency 1."""
    from dbos import DBOS

    DBOS(
        config={
            "name": "peers",
            "system_database_url": f"sqlite:///{folder / 'dbos.sqlite3'}",
            "notification_listener_polling_interval_sec": POLL_SECONDS,
            "enable_otlp": False,
            "auto_upgrade": False,
            "log_level": "ERROR",
        }
    )

    @DBOS.workflow()
    def nothing():
        return True

    DBOS.launch()
    try:
        queue = DBOS.register_queue("ci", global_concurrency=1, polling_interval_sec=POLL_SECONDS)

        def take():
            assert queue.enqueue(nothing).get_result(polling_interval_sec=POLL_SECONDS)

        yield take
    finally:
        DBOS.destroy()


@contextmanager
def dagster(folder):
    """Straight on its storage, with no daemon and no run."""
    from dagster import DagsterInstance

    with DagsterInstance.local_temp(str(folder), overrides={"telemetry": {"enabled": False}}) as instance:
        storage = instance.event_log_storage
        storage.set_concurrency_slots("ci", 1)

        def take():
            run = str(uuid.uuid4())
            assert storage.claim_concurrency_slot("ci", run, "step").is_claimed
            storage.free_concurrency_slot_for_step(run, "step")

        yield take


@contextmanager
def prefect(folder):
    """A global concurrency limit, on a server of our own."""
    port = free_port()
    # It reads its settings on import. None of the user's own may send it to another server.
    for name in [name for name in os.environ if name.startswith("PREFECT_")]:
        del os.environ[name]
    os.environ.update(
        PREFECT_HOME=str(folder),
        PREFECT_API_URL=f"http://127.0.0.1:{port}/api",
        PREFECT_SERVER_ANALYTICS_ENABLED="false",
        PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY="false",
        PREFECT_SERVER_UI_ENABLED="false",
        PREFECT_LOGGING_LEVEL="ERROR",
        DO_NOT_TRACK="1",
        NO_PROXY="127.0.0.1",
        no_proxy="127.0.0.1",
    )
    from prefect.client.orchestration import get_client
    from prefect.client.schemas.actions import GlobalConcurrencyLimitCreate
    from prefect.concurrency.sync import concurrency

    def take():
        with concurrency("ci", strict=True):
            pass

    command = [sys.executable, "-m", "prefect", "server", "start", "--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, cwd=folder) as server:
        try:
            with get_client(sync_client=True) as client:
                deadline = time.monotonic() + SERVER_START_SECONDS
                while client.api_healthcheck() is not None:
                    if server.poll() is not None or time.monotonic() > deadline:
                        sys.exit("Prefect's server did not start.")
                    time.sleep(0.2)
                client.create_global_concurrency_limit(GlobalConcurrencyLimitCreate(name="ci", limit=1))
            yield take
        finally:
            server.terminate()


PEERS = {"DBOS": dbos, "Dagster": dagster, "Prefect": prefect}


def compare(peer, folder):
    """The medians of the peer, the floor and wipgate.

    The last two are timed just before and after the peer lives, since its polling threads would slow them.
    """
    (folder / "peer").mkdir()
    with taking_slots(folder / "store") as ours, sqlite_floor(folder, 2) as write:
        before = interleaved(write, ours, rounds=500)
        with peer(folder / "peer") as take:
            interleaved(take, rounds=20)
            (theirs,) = interleaved(take, rounds=100)
        after = interleaved(write, ours, rounds=500)
    return median(theirs), *(median(first + last) for first, last in zip(before, after, strict=True))


def rows(names, folder):
    for name in names:
        (folder / name).mkdir()
        theirs, floor, ours = compare(PEERS[name], folder / name)
        times = map(duration, (theirs, floor, ours))
        yield [f"{name} {version(name)}", *times, f"{theirs / floor:.0f}x", f"{theirs / ours:.0f}x"]
