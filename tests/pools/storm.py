"""32 processes take and release slots while this one kills them. Usage: storm.py JOURNAL KILLS

Whoever is in a slot writes `in` and `out` to the journal. A victim is written `dead` just before it is killed.
"""

import multiprocessing
import os
import random
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import psycopg  # noqa: F401 - imported once, before the forks

from wipgate.adapters import Pools
from wipgate.adapters._cli.main import main
from wipgate.adapters._cli.pools import running  # noqa: F401 - imported once, before the forks

sys.path.append(str(Path(__file__).parents[1]))
from support.pools import peaks

PROCESSES = 32
JOURNAL, KILLS = sys.argv[1], int(sys.argv[2])
STOP = f"{JOURNAL}.stop"
SCRIPT = 'echo "in $$ $1" >> "$0"; sleep 0.02; echo "out $$" >> "$0"'


def note(line):
    with open(JOURNAL, "a") as journal:
        journal.write(f"{line}\n")


def work(seed, wraps):
    os.setpgid(0, 0)
    dice, pools, me = random.Random(seed), Pools.open(), os.getpid()
    while not os.path.exists(STOP):
        pool, repository = dice.choice(["ci", "review"]), f"acme/{dice.choice('abc')}"
        lane, weight = dice.choice("wxyz"), dice.choice([1, 1, 1, 2])
        what = f"{me} {pool} {repository} {lane} {weight}"
        if wraps:
            options = ["--pool", pool, "--repo", repository, "--lane", lane, "--weight", str(weight)]
            assert main(["run", *options, "--", "sh", "-c", SCRIPT, JOURNAL, what]) in (0, 128 + signal.SIGKILL)
            continue
        with pools.slot(pool, repository=repository, lane=lane, weight=weight):
            note(f"in {me} {what}")
            time.sleep(0.02)
            note(f"out {me}")


def begin(place):
    worker = multiprocessing.get_context("fork").Process(target=work, args=(dice.random(), place % 2), daemon=True)
    worker.start()
    os.setpgid(worker.pid, worker.pid)
    return worker


def next_holder(journal):
    """The place of the next worker to enter a slot."""
    journal.read()
    while True:
        words = journal.readline().split()
        if words[:1] == ["in"] and int(words[2]) in (pids := [each.pid for each in workers]):
            return pids.index(int(words[2]))
        time.sleep(0.001)


dice = random.Random(4)
note("begin")
workers = [begin(place) for place in range(PROCESSES)]
with open(JOURNAL) as journal:
    # Where the dead keep their slots for a while, the pools may never be busy again after the first kill.
    while min((most := peaks(Path(JOURNAL)))["ci",], most["review",]) <= 2:
        next_holder(journal)
    for _ in range(KILLS):
        holder = next_holder(journal)
        place = dice.choice([holder, dice.randrange(PROCESSES)])
        victim = workers[place]
        whom = dice.choice(["all", "wrapper", "command"]) if place % 2 else "all"
        if whom == "command":
            for command in psutil.Process(victim.pid).children():
                note(f"dead {command.pid}")
                with suppress(psutil.NoSuchProcess):
                    command.kill()
            continue
        if whom == "all":
            note(f"dead {victim.pid}")
            os.killpg(victim.pid, signal.SIGKILL)
        victim.kill()
        victim.join()
        assert victim.exitcode == -signal.SIGKILL
        workers[place] = begin(place)
open(STOP, "w").close()
for each in workers:
    each.join()
    assert each.exitcode == 0
