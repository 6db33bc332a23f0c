"""huey and procrastinate at passing jobs through their queue, beside wipgate on the same sort of store.

A sample puts in a batch of empty jobs, one by one, and then has one worker in this process take and end them all.
Every commit is flushed. Peer, floor and wipgate use the same disk or server, and take turns for nine samples, after one
to warm up. wipgate's side is `admit`, and then an empty `gate.job` block, under limits in all and for each repository.
"""

import asyncio
import itertools
from contextlib import closing, contextmanager
from functools import partial
from importlib.metadata import version
from statistics import median

from harness import duration, interleaved, sized, sqlite_floor
from parts.postgres import floors, serving

from wipgate.adapters import Gate

from support import limits

COLUMNS = ("Peer", "Store", "For each job", "Floor", "wipgate", "Peer / floor", "wipgate / floor", "wipgate / peer")
BATCH = sized(200)
ROUNDS = 9
# To put a job in, to take it and to end it.
TRANSACTIONS = 3


@contextmanager
def huey(folder):
    """The three calls are those of its consumer's loop, which would also sleep whenever the queue is empty."""
    from huey import SqliteHuey

    queue = SqliteHuey(filename=str(folder / "huey.sqlite3"), fsync=True)

    # It records no end of a job that returns None.
    @queue.task()
    def nothing():
        return True

    def batch():
        for _ in range(BATCH):
            nothing()
        while task := queue.dequeue():
            queue.execute(task)
            queue.ack(task)

    with closing(queue.storage), sqlite_floor(folder, TRANSACTIONS * BATCH) as floor:
        yield "SQLite", folder / "store", floor, batch, queue.result_count


@contextmanager
def procrastinate(folder):
    """Its own worker with its defaults, and a task that is `async`, which spares it a thread."""
    from procrastinate import App, PsycopgConnector

    with serving(folder) as server, floors(server) as (transactions, _), asyncio.Runner() as loop:
        server.sql("CREATE SCHEMA peer AUTHORIZATION foreman")
        url = server.new_store().partition("?")[0]
        app = App(connector=PsycopgConnector(conninfo=url, kwargs={"options": "-c search_path=peer"}))

        @app.task(name="nothing")
        async def nothing():
            pass

        async def prepare():
            await app.open_async()
            await app.schema_manager.apply_schema_async()

        async def batch():
            for _ in range(BATCH):
                await nothing.defer_async()
            await app.run_worker_async(wait=False, install_signal_handlers=False)

        def ended():
            return len(list(loop.run(app.job_manager.list_jobs_async(status="succeeded"))))

        loop.run(prepare())
        try:
            floor = partial(transactions, TRANSACTIONS * BATCH)
            yield "PostgreSQL", server.new_store(), floor, lambda: loop.run(batch()), ended
        finally:
            loop.run(app.close_async())


PEERS = {"huey": huey, "procrastinate": procrastinate}


def through(gate, numbers):
    for number in itertools.islice(numbers, BATCH):
        gate.admit(f"job-{number}", repository="acme/service")
    for _ in range(BATCH):
        with gate.job(close_on="exit"):
            pass


def rows(names, folder):
    for name in names:
        with PEERS[name](folder) as (store, location, write, batch, ended), Gate.open(location) as gate:
            gate.configure(limits())
            samples = interleaved(batch, write, partial(through, gate, itertools.count()), rounds=1 + ROUNDS)
            assert ended() == gate.status().activity.day.merged == (1 + ROUNDS) * BATCH
        theirs, floor, ours = (median(each[1:]) / BATCH for each in samples)
        ratios = (f"{ratio:.1f}x" for ratio in (theirs / floor, ours / floor, ours / theirs))
        yield [f"{name} {version(name)}", store, *map(duration, (theirs, floor, ours)), *ratios]
