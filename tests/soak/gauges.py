"""What is measured while no job runs, and how much it may grow."""

import os
from contextlib import suppress
from statistics import median
from typing import NamedTuple

import psutil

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


def compare(samples):
    """The second fifth of the samples against the last. In the first, imports and caches still fill."""
    fifth = len(samples) // 5
    assert fifth, f"{len(samples)} samples are too few to compare"
    early, late = samples[fifth : 2 * fifth], samples[-fifth:]
    return [Row(*key, *(median(each[key] for each in window) for window in (early, late))) for key in samples[0]]
