"""Capacity, readiness, pools and freshness over a database of your own, with the pure core alone."""

import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

from wipgate.policy import AssignmentRecord, DispatchRecord, Snapshot, TaskRecords, decide_capacity, parse_config
from wipgate.policy.freshness import Candidate, rank
from wipgate.policy.pools import Run, grant, pool_limits
from wipgate.policy.readiness import Facts, Reading, assess, build_page
from wipgate.policy.tasks import Task, admit

SETTINGS = {
    "schema_version": 9,
    "backpressure": {
        "schema_version": 1,
        "global": {"in_flight": 4, "integration": 2},
        "repositories": {"acme/api": {"in_flight": 2, "integration": 2}},
        "exceptions": [],
        "rationale": "Two reviewers, and the API's tests share one database.",
    },
    "worker_kinds": [{"name": "swift"}, {"name": "steady"}],
}
CONFIG = parse_config(SETTINGS).unwrap()

TASKS = [
    ("t-1", "acme/api", "review"),
    ("t-2", "acme/web", "coding"),
    ("t-3", "acme/api", "queued"),
    ("t-4", "acme/api", "queued"),
    ("t-5", "acme/web", "queued"),
    ("t-6", "acme/web", "queued"),
]


def from_triples(database: sqlite3.Connection) -> Snapshot:
    """If you know what is in flight, give (task, repository, in integration) for each."""
    return Snapshot.of(
        database.execute("SELECT name, repository, state = 'review' FROM tasks WHERE state IN ('coding', 'review')")
    )


def from_records(now: datetime) -> Snapshot:
    """If you keep a history, give that, and wipgate works out who counts."""
    developed = AssignmentRecord("developer", "applied", at=now - timedelta(hours=2))
    return Snapshot.from_records(
        [
            TaskRecords("t-0", repository="acme/api", assignments=[developed], closures=[now - timedelta(hours=1)]),
            TaskRecords(
                "t-1", repository="acme/api", assignments=[developed, AssignmentRecord("reviewer", "applied", at=now)]
            ),
            TaskRecords("t-2", repository="acme/web", dispatches=[DispatchRecord("d-7", "developer", "sending")]),
        ]
    )


def start_batch(database: sqlite3.Connection, now: datetime) -> None:
    """A decision holds nothing, so read, decide and write under one lock. Each start counts against the next."""
    with database:
        database.execute("BEGIN IMMEDIATE")
        snapshot = from_triples(database)
        queued = database.execute("SELECT name, repository FROM tasks WHERE state = 'queued' ORDER BY name").fetchall()
        for task, repository in queued:
            decision = decide_capacity(snapshot, CONFIG.backpressure, task=task, repository=repository, now=now)
            if decision:
                database.execute("UPDATE tasks SET state = 'coding' WHERE name = ?", [task])
                snapshot = snapshot.with_started(task, repository=repository)
            print(f"{task} {'starts' if decision else 'waits'}: {decision.reason}")


def show_readiness(snapshot: Snapshot, now: datetime) -> None:
    """Whatever the facts leave out is unknown. These name no executor, so `dispatchable` is None, not True."""
    task = admit(Task("t-3"), repository="acme/api", now=now).unwrap()
    item = assess(task, Facts(now=now, snapshot=snapshot, config=CONFIG, quota=[Reading("swift", 40, now)]))
    print(f"{item.task}: ready {item.ready}, dispatchable {item.dispatchable}, {item.reason}")

    page = build_page([item], total=len(TASKS), offset=2, limit=1, now=now).unwrap()
    print(f"its page: {page.counts.ready} ready, {page.pagination.omitted} not examined")


def start_runs() -> None:
    """Call `grant` after every arrival and every end, under your lock, with the waiters in order of arrival."""
    holders = [Run("build-1", "ci", "acme/api", lane="main")]
    waiters = [
        Run("build-2", "ci", "acme/web", lane="main"),
        Run("review-7", "review", "acme/api"),
        Run("review-8", "review", "acme/api"),
        Run("review-3", "review", "acme/web"),
    ]
    grants = grant(pool_limits(CONFIG), holders, waiters)
    print("runs that start:", ", ".join(grants.started))
    for run, reason in grants.waiting.items():
        print(f"{run} waits: {reason}")


def choose_refreshes(now: datetime) -> None:
    """`attempted_at` is your last try, even a failed one. A repository that was never tried goes before all others."""
    fleet = [
        Candidate("acme/api", attempted_at=now - timedelta(hours=1)),
        Candidate("acme/web", attempted_at=now - timedelta(hours=30)),
        Candidate("acme/docs", last_state_synced_at=now - timedelta(hours=5)),
    ]
    print("refresh next:", ", ".join(rank(fleet, now=now)[:2]))


def main() -> None:
    now = datetime.now(UTC)
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as database:
        database.execute("CREATE TABLE tasks (name TEXT PRIMARY KEY, repository TEXT, state TEXT)")
        database.executemany("INSERT INTO tasks VALUES (?, ?, ?)", TASKS)
        print("from triples:", from_triples(database).counts())
        print("from records:", from_records(now).counts())
        show_readiness(from_triples(database), now)
        start_batch(database, now)
        print("after the batch:", from_triples(database).counts())
    start_runs()
    choose_refreshes(now)


if __name__ == "__main__":
    main()
