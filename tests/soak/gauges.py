"""What is measured while no job runs, and how much it may grow."""

import os
from contextlib import suppress
from statistics import median
from typing import NamedTuple

import psutil

from support.commits import git

# By how much the late window's median may pass the early one's. A leak with each job gives hundreds. The memory
# allows for SQLite's page cache, which fills up to 2 MiB for each connection as the store grows.
TOLERANCE = {
    "MiB": 8,
    "descriptors": 2,
    "threads": 1,
    "connections": 2,
    "leases": 1,
    "bells": 1,
    "job folders": 0,
    "zombies": 0,
    "processes": 1,
    "workspaces": 0,
    "tags": 0,
    "scratch": 0,
    "locks": 0,
    "set aside": 0,
    # Those of the last wave may await the base's next move.
    "refs": 8,
}


class Row(NamedTuple):
    subject: str
    measure: str
    early: float
    late: float

    @property
    def has_grown(self):
        return self.late - self.early > TOLERANCE[self.measure]


def of_processes(subject, processes):
    """The memory is what is resident, less what files back."""
    return {
        (subject, "MiB"): sum((info := each.memory_info()).rss - info.shared for each in processes) / 2**20,
        (subject, "descriptors"): sum(each.num_fds() for each in processes),
        (subject, "threads"): sum(each.num_threads() for each in processes),
    }


def of_machine(desk):
    processes, zombies = desk.survivors(), 0
    for each in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            zombies += each.status() == psutil.STATUS_ZOMBIE
    return {
        ("all", "processes"): len(processes),
        ("all", "zombies"): zombies,
        ("all", "job folders"): len(os.listdir(desk.folder.parent / "jobs")),
    }


def of_folder(store):
    return {("store", name): len(list((store / name).glob("*"))) for name in ("leases", "bells")}


def of_server(server):
    ((connections, locks),) = server.sql(
        """SELECT (SELECT count(*) FROM pg_stat_activity WHERE usename = 'foreman'),
        (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory')"""
    )
    return {("store", "connections"): connections, ("store", "leases"): locks}


def of_root(root):
    """Of workspaces. Kept work grows with the tasks that are abandoned, and is judged apart."""
    places = {"workspaces": "tasks", "scratch": "scratch", "locks": "locks", "set aside": "set-aside"}
    counts = {name: len(list(root.glob(f"*/{place}/*"))) for name, place in places.items()}
    refs = [ref for bare in root.glob("*/bare.git") for ref in git(bare, "for-each-ref").splitlines()]
    counts |= {"tags": len(list(root.glob("tags/*/*"))), "refs": sum("refs/kept/" not in ref for ref in refs)}
    return {("disk", name): count for name, count in counts.items()}


def loose_objects(root):
    """In the bare copy that has most. They rise until they are packed, so they have a ceiling."""
    return max(int(git(bare, "count-objects").split()[0]) for bare in root.glob("*/bare.git"))


def compare(samples):
    """The second fifth of the samples against the last. In the first, imports and caches still fill."""
    fifth = len(samples) // 5
    assert fifth, f"{len(samples)} samples are too few to compare"
    early, late = samples[fifth : 2 * fifth], samples[-fifth:]
    return [Row(*key, *(median(each[key] for each in window) for window in (early, late))) for key in samples[0]]
