"""Faults that other systems' pools have had, with real processes."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import pytest

from wipgate.adapters import InputError, MustWait, Pools

from support import PYTHON
from support.pools import history, states, until

pytestmark = pytest.mark.long_on_postgres

# Asks for a slot when it reads a line. Nobody looks again unasked, so a lost ring is a hang.
ASKER = """
import sys
from wipgate.adapters import Pools
from wipgate.adapters._store import waiting
waiting.LOOK_AGAIN_SECONDS = 600
pools = Pools.open()
print("ready", flush=True)
input()
"""
HOLDS = """
with pools.slot("ci", repository="acme/api", timeout=0):
    print("runs", flush=True)
    sys.stdin.read()
"""
TEN_SHORT = """
import os
for _ in range(10):
    if not os.fork():
        with pools.slot("ci", repository="acme/api"):
            pass
        os._exit(0)
sys.exit(any([os.wait()[1] for _ in range(10)]))
"""
CROWD = """
import resource
resource.setrlimit(resource.RLIMIT_NOFILE, (2048, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
tickets = [pools.slot("ci", repository="acme/api")._join() for _ in range(501)]
print("queued", flush=True)
sys.stdin.read()
"""


@contextmanager
def asking(*scripts):
    """Processes that all ask in the same instant."""
    with ExitStack() as stack:
        askers = []
        for script in scripts:
            command = [PYTHON, "-c", ASKER + script]
            askers.append(
                stack.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True))
            )
            stack.callback(askers[-1].kill)
        assert [each.stdout.readline() for each in askers] == ["ready\n"] * len(askers)
        for each in askers:
            print(file=each.stdin, flush=True)
        yield askers


def test_names_that_differ_by_case(gate, store, start):
    gate.configure({"pools": {"build": {"global": 1}}})
    with pytest.raises(InputError, match=r"(?s)(?=.*Build)(?=.*build)"):
        gate.configure({"pools": {"Build": {"global": 5}, "build": {"global": 5}}})
    start("--pool", "build", "--repo", "acme/api").runs()
    start("--pool", "BUILD", "--repo", "acme/web").waits("global_pool_limit")


def test_letter_case(gate, start, cli):
    gate.configure({"executor": {"maxConcurrent": 5, "maxConcurrentPerRepository": 1}})
    start.ci(repository="Acme/Elm").runs()
    assert cli("run", "--pool", "ci", "--repo", "acme/elm", "--timeout", 0, "--", "true").status == 75
    assert cli("run", "--pool", "ci", "--repo", "acme/elm ", "--", "true").status == 2


def test_dead_holder(store, pools, start):
    holder = start.ci().runs()
    first = start.ci().waits("global_pool_limit")
    start.ci().waits("global_pool_limit")
    holder.kill()
    first.runs()
    assert states(store) == ["lost", "running", "waiting"]


@pytest.mark.usefixtures("never_look_again")
def test_a_dead_holder_wakes_its_waiter_at_once(folder, pools, start):
    def take():
        with pools.slot("ci", repository="acme/api", timeout=40):
            return states(folder)

    holder = start.ci().runs()
    with ThreadPoolExecutor() as threads:
        taken = threads.submit(take)
        until(lambda: len(states(folder)) == 2)
        holder.kill()
        assert taken.result(20) == ["lost", "running"]


def test_needless_wait(gate):
    gate.configure({"executor": {"maxConcurrent": 3}})
    with asking(HOLDS, HOLDS) as askers:
        assert [each.stdout.readline() for each in askers] == ["runs\n", "runs\n"]


def test_room_from_queue_position(gate, store, start, clock):
    gate.configure({"executor": {"maxConcurrent": 2}})
    for each in (start.ci("--lane", "y"), start.ci("--lane", "z")):
        each.runs()
    # By its time, its repository and its lane, the newcomer sorts first.
    clock.advance(days=-10_000)
    with Pools.open(store, clock=clock) as restarted, pytest.raises(MustWait) as waited:
        restarted.slot("ci", repository="a/a", lane="a", timeout=0).__enter__()
    assert waited.value.code == "global_pool_limit"


def test_one_queue_hides_another(store, start):
    with asking(CROWD) as (crowd,):
        assert crowd.stdout.readline() == "queued\n"
        start("--pool", "review", "--repo", "acme/api", "--timeout", 0).runs()
        assert states(store) == ["running", *["waiting"] * 500, "running"]


def test_small_passes_large(gate, store, start):
    gate.configure({"executor": {"maxConcurrent": 3}})
    small = start.ci().runs()
    large = start.ci("--weight", 3).waits("global_pool_limit")
    later = start.ci().waits("behind_earlier_run")
    small.finish()
    large.runs()
    assert states(store) == ["succeeded", "running", "waiting"]
    large.finish()
    later.runs()


def test_idle_slot(store, start):
    long = start.ci().runs()
    with asking(TEN_SHORT) as (short,):
        until(lambda: len(states(store)) == 11)
        long.finish()
        assert short.wait(30) == 0
    records = list(history(store).values())
    assert [each.started_at for each in records[1:]] == [each.ended_at for each in records[:-1]]
    assert set(states(store)) == {"succeeded"}
