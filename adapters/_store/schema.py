"""The tables. A task's record is its wire form; all else about it is an index, which `check` recomputes."""

from functools import cache
from typing import NamedTuple

FORMAT_1 = (
    "CREATE TABLE revisions (number BIGINT PRIMARY KEY, selected_at TEXT NOT NULL, document TEXT NOT NULL)",
    """CREATE TABLE tasks (
        name TEXT PRIMARY KEY, repository TEXT, standing INTEGER NOT NULL, open INTEGER NOT NULL, record TEXT NOT NULL
    )""",
    "CREATE INDEX tasks_in_flight ON tasks (name, repository, standing) WHERE standing > 0",
    "CREATE INDEX tasks_open ON tasks (name, open) WHERE open > 0",
    "CREATE TABLE handles (id TEXT PRIMARY KEY, task TEXT NOT NULL)",
    "CREATE TABLE notes (kind TEXT NOT NULL, name TEXT NOT NULL, record TEXT NOT NULL, PRIMARY KEY (kind, name))",
    """CREATE TABLE runs (
        number INTEGER PRIMARY KEY, pool TEXT NOT NULL, repository TEXT NOT NULL, lane TEXT, weight BIGINT NOT NULL,
        lease TEXT NOT NULL, subject TEXT NOT NULL, arrived_at TEXT NOT NULL, started_at TEXT, ended_at TEXT,
        outcome TEXT, exit_status INTEGER, cancelling INTEGER NOT NULL DEFAULT 0, process TEXT
    )""",
    "CREATE INDEX runs_unfinished ON runs (pool, number) WHERE ended_at IS NULL",
)
# Of the rows of the queue. A query must repeat them word for word, or it cannot use their indexes.
# The numbers are the queue's `NEW` and `FOR_EVER`. They are part of the format, so they do not follow a change there.
STARTED, UNSTARTED = "stage < 4", "stage >= 4"
CLEAR = f"unmet = 0 AND held_until < {2**62}"
# Not `UNSTARTED`, though it means the same: SQLite would take that one's index, and walk past every held task.
UNSTARTED_AND_CLEAR = f"stage = 4 AND {CLEAR}"

# The tables that format 1 lacks.
LATER_TABLES = {
    "events": (
        """CREATE TABLE events (
            number INTEGER PRIMARY KEY, at TEXT NOT NULL, task TEXT, repository TEXT, record TEXT NOT NULL
        )""",
        "CREATE INDEX events_of_task ON events (task, number)",
    ),
    "texts": ("CREATE TABLE texts (digest TEXT PRIMARY KEY, record TEXT NOT NULL)",),
    # `priority` is that of `task`, and null once that is closed.
    "dependencies": (
        """CREATE TABLE dependencies (
            task TEXT NOT NULL, after TEXT NOT NULL, priority BIGINT, PRIMARY KEY (task, after)
        )""",
        "CREATE INDEX dependants ON dependencies (after, priority)",
    ),
    "lanes": (
        "CREATE TABLE lanes (task TEXT PRIMARY KEY, repository TEXT, lane TEXT NOT NULL)",
        "CREATE INDEX lane_holders ON lanes (repository, lane)",
    ),
    # `until` is when `sync` stops following the task.
    "links": (
        "CREATE TABLE links (task TEXT PRIMARY KEY, repository TEXT, branch TEXT, until BIGINT NOT NULL)",
        "CREATE INDEX links_by_branch ON links (repository, branch, until)",
        "CREATE INDEX links_by_end ON links (until)",
    ),
    "attended": (
        """CREATE TABLE attended (
            lease TEXT PRIMARY KEY, dispatch TEXT NOT NULL, task TEXT NOT NULL, queued INTEGER NOT NULL,
            due BIGINT NOT NULL
        )""",
    ),
    "queue": (
        """CREATE TABLE queue (
            task TEXT PRIMARY KEY, stage INTEGER NOT NULL, urgency BIGINT NOT NULL, since BIGINT NOT NULL,
            arrival BIGINT NOT NULL, repository TEXT NOT NULL, executor TEXT NOT NULL, lane TEXT,
            held_until BIGINT NOT NULL, unmet INTEGER NOT NULL
        )""",
        f"CREATE INDEX queue_started ON queue (executor, stage, urgency, since, arrival, task) WHERE {STARTED}",
        f"CREATE INDEX queue_new ON queue (executor, repository, urgency, since, arrival, task) WHERE {UNSTARTED}",
        f"""CREATE INDEX queue_clear ON queue (
            executor, repository, urgency, since, arrival, task, held_until, lane, stage, unmet
        ) WHERE {UNSTARTED_AND_CLEAR}""",
    ),
    "repositories": ("CREATE TABLE repositories (name TEXT PRIMARY KEY, last_start BIGINT NOT NULL)",),
    "charges": (
        """CREATE TABLE charges (
            id TEXT PRIMARY KEY, task TEXT NOT NULL, repository TEXT, role TEXT NOT NULL, kind TEXT,
            until BIGINT NOT NULL, is_start INTEGER NOT NULL, is_out INTEGER NOT NULL, lease TEXT, cost TEXT,
            tokens BIGINT, final INTEGER NOT NULL
        )""",
        "CREATE INDEX charges_by_end ON charges (is_out, until, id)",
        "CREATE INDEX charges_by_repository ON charges (repository, until, id) WHERE is_out = 0",
    ),
}
NEW_TABLES = (
    *(statement for statements in LATER_TABLES.values() for statement in statements),
    "CREATE INDEX tasks_by_repository ON tasks (repository, standing, name) WHERE standing > 0",
    "CREATE INDEX runs_holding ON runs (pool) WHERE ended_at IS NULL AND started_at IS NOT NULL",
)
# Only a write reads these, so a store of format 2 can be read without them.
SINCE_FORMAT_3 = (
    "CREATE TABLE exclusions (task TEXT NOT NULL, kind TEXT NOT NULL, PRIMARY KEY (task, kind))",
    "CREATE INDEX open_dependants ON dependencies (after, priority) WHERE priority IS NOT NULL",
)
TABLES = FORMAT_1 + NEW_TABLES + SINCE_FORMAT_3
# What makes the present format of each older one. Format 2 had two tables of sums that nothing reads.
UPGRADES = {1: NEW_TABLES + SINCE_FORMAT_3, 2: ("DROP TABLE counts", "DROP TABLE tallies", *SINCE_FORMAT_3)}


def definitions_of(version: int) -> tuple[str, ...]:
    return TABLES if version > 2 else FORMAT_1 + NEW_TABLES


def outdated_in(version: int) -> tuple[str, ...]:
    """The tables that must be filled anew from the records. In format 2, a priority could be an inherited one."""
    return () if version > 2 else ("dependencies", "queue", "exclusions")


class Layout(NamedTuple):
    """The first `key_width` columns are the key."""

    columns: list[str]
    key_width: int = 1


LAYOUT = {
    "revisions": Layout(["number", "selected_at", "document"]),
    "tasks": Layout(["name", "repository", "standing", "open", "record"]),
    "handles": Layout(["id", "task"]),
    "notes": Layout(["kind", "name", "record"], 2),
    "runs": Layout(
        [
            *("number", "pool", "repository", "lane", "weight", "lease", "subject", "arrived_at", "started_at"),
            *("ended_at", "outcome", "exit_status", "cancelling", "process"),
        ]
    ),
    "events": Layout(["number", "at", "task", "repository", "record"]),
    "texts": Layout(["digest", "record"]),
    "dependencies": Layout(["task", "after", "priority"], 2),
    "lanes": Layout(["task", "repository", "lane"]),
    "links": Layout(["task", "repository", "branch", "until"]),
    "attended": Layout(["lease", "dispatch", "task", "queued", "due"]),
    "queue": Layout(
        ["task", "stage", "urgency", "since", "arrival", "repository", "executor", "lane", "held_until", "unmet"]
    ),
    "exclusions": Layout(["task", "kind"], 2),
    "repositories": Layout(["name", "last_start"]),
    "charges": Layout(
        ["id", "task", "repository", "role", "kind", "until", "is_start", "is_out", "lease", "cost", "tokens", "final"]
    ),
}


@cache
def insertion(table: str) -> str:
    columns = LAYOUT[table].columns
    return f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"
