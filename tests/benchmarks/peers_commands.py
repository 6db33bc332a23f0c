"""GNU parallel and task-spooler at running many jobs of `true`, beside `wipgate work`.

A sample runs from before the first job is handed in until the last has ended. None keeps a job's output in a file.
Each program's start is included, and they take turns for three samples.
"""

import itertools
import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import partial
from statistics import median

from harness import duration, interleaved, sized, with_bytecode
from parts.unattended import JOBS, backlog

from wipgate.adapters import Gate

from support import WIPGATE, limits

COLUMNS = ("Runner", "Jobs", "Median", "For each job", "wipgate / it")
ROUNDS = 3


def parallel(folder, count, stopwatch):
    log = folder / "joblog"
    command = ["parallel", "--will-cite", "--plain", f"-j{JOBS}", "--joblog", log, "true"]
    with stopwatch():
        subprocess.run(command, input=b"job\n" * count, env=os.environ | {"PARALLEL_HOME": str(folder)}, check=True)
    assert [line.split("\t")[6] for line in log.read_text().splitlines()[1:]] == ["0"] * count


def tsp(folder, count, stopwatch):
    """On a server of our own, which the first call starts. Each job takes a call, so a shell makes them."""
    own = {"TS_SOCKET": str(folder / "socket"), "TS_SLOTS": str(JOBS), "TS_MAXFINISHED": str(count)}
    run = partial(subprocess.run, env={"PATH": os.environ["PATH"], "TMPDIR": str(folder), **own}, check=True)
    try:
        with stopwatch():
            run(["sh", "-ec", f"for job in $(seq {count}); do tsp -n true; done; tsp -w"], stdout=subprocess.DEVNULL)
            # The last to be added need not be the last to end.
            while " running " in (listed := run(["tsp", "-l"], capture_output=True, text=True).stdout):
                pass
        assert len(re.findall(r"^\d+ +finished +\S+ +0 ", listed, re.MULTILINE)) == count
    finally:
        run(["tsp", "-K"])


def wipgate(folder, count, stopwatch):
    """The library admits the tasks, since a `wipgate admit` for each would start a Python for each."""
    with Gate.open(folder / "store") as gate:
        gate.configure(limits(100, 100, repositories={"*": (100, 100)}))
        with stopwatch():
            for number in range(count):
                gate.admit(f"job-{number}", repository="acme/service")
            work(folder / "store", folder.parent)
        assert gate.status().activity.day.merged == count


def work(store, bytecode_folder):
    options = ["--store", store, "--jobs", str(JOBS), "--close-on", "exit", "--until-idle"]
    command = [WIPGATE, "work", *options, "--", "true"]
    subprocess.run(command, env=with_bytecode(bytecode_folder), stdout=subprocess.DEVNULL, check=True)


PEERS = {"parallel": parallel, "tsp": tsp}
# Its package, what it is called, and the option that prints its version.
ABOUT = {"parallel": ("parallel", "GNU parallel", "--version"), "tsp": ("task-spooler", "task-spooler", "-V")}


def title(program):
    package, name, option = ABOUT[program]
    if not shutil.which(program):
        sys.exit(f"{program} is missing; get it with: apt-get install {package}")
    return f"{name} {re.search(r'[0-9][0-9.]+', subprocess.check_output([program, option], text=True))[0]}"


def rows(names, folder):
    count, numbers = sized(500), itertools.count()
    runners = {title(name): PEERS[name] for name in names} | {"`wipgate work`": wipgate}
    samples = {name: [] for name in runners}

    @contextmanager
    def stopwatch(name):
        began = time.perf_counter()
        yield
        samples[name].append(time.perf_counter() - began)

    def take(name):
        (place := folder / str(next(numbers))).mkdir()
        runners[name](place, count, partial(stopwatch, name))

    backlog(folder / "warm", 1, repositories=1).close()
    work(folder / "warm", folder)
    interleaved(*(partial(take, name) for name in runners), rounds=ROUNDS)
    *_, ours = medians = [median(each) for each in samples.values()]
    for name, seconds in zip(runners, medians, strict=True):
        yield [name, f"{count:,}", duration(seconds), duration(seconds / count), f"{ours / seconds:.1f}x"]
