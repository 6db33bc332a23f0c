"""A program catches Ctrl-C, or the exception of an alarm, wherever it lands in a write, and goes on."""

import contextlib
import json
import select
import signal
import subprocess
import sys
import threading
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import pytest

from wipgate import adapters
from wipgate.adapters import Pools
from wipgate.adapters.foreman import locked_snapshot
from wipgate.adapters.freshness._journal import Journal

from support import PYTHON, limits

pytestmark = pytest.mark.long_on_postgres

TRACED = (str(Path(adapters.__file__).parent), contextlib.__file__)
PATIENCE_SECONDS = 20
ONE_SLOT = {"pools": {"gpu": {"global": 1}}}

OTHER_PROCESS = f"""
import functools, sys
from wipgate.adapters import Pools

opened = functools.cache(Pools.open)
for line in sys.stdin:
    with opened(line.strip()).slot("gpu", repository="acme/api", timeout={PATIENCE_SECONDS}):
        pass
    print("done", flush=True)
"""


class Interrupt:
    """A trace function that raises at the first line that is not `done`. A line counts anew for each of its callers."""

    def __init__(self, done):
        self._done, self.place = done, None

    def __call__(self, frame, event, _):
        code, caller = frame.f_code, frame.f_back
        # Python itself drops what a finalizer raises.
        if not code.co_filename.startswith(TRACED) or code.co_name == "__del__":
            return None
        if event == "line" and (step := (code, frame.f_lasti, caller.f_code, caller.f_lasti)) not in self._done:
            self._done.add(step)
            self.place = f"{code.co_filename}:{frame.f_lineno}, from {caller.f_code.co_name}"
            raise KeyboardInterrupt
        return self


def interrupted(call, lines_min=100):
    """Interrupt `call` at each line in turn, and yield the place. The exception and its frames live meanwhile."""
    done, blocked = set(), signal.pthread_sigmask(signal.SIG_BLOCK, ())
    while True:
        interrupt, tracer, caught = Interrupt(done), sys.gettrace(), None
        sys.settrace(interrupt)
        try:
            call()
        except KeyboardInterrupt as error:
            caught = error
        finally:
            sys.settrace(tracer)
        if interrupt.place is None:
            assert len(done) > lines_min
            return
        assert caught is not None, f"The interrupt at {interrupt.place} was swallowed."
        assert signal.pthread_sigmask(signal.SIG_SETMASK, blocked) == blocked, (
            f"{interrupt.place} left signals blocked."
        )
        yield interrupt.place


@pytest.fixture
def other_process():
    """Whether another process can take the only slot of a store, which takes two writes."""
    with subprocess.Popen([PYTHON, "-c", OTHER_PROCESS], stdin=-1, stdout=-1, text=True, bufsize=1) as process:

        def can_write(store):
            print(store, file=process.stdin)
            return select.select([process.stdout], [], [], PATIENCE_SECONDS)[0] and process.stdout.readline()

        yield can_write
        process.kill()


def other_thread(call):
    """Whether the call ends well there."""
    done = threading.Event()
    threading.Thread(target=lambda: (call(), done.set()), daemon=True).start()
    return done.wait(PATIENCE_SECONDS)


def test_a_tasks_write(gate, store, other_process):
    gate.configure(limits(**ONE_SLOT))
    numbers = count()

    def write():
        gate.admit(f"t-{next(numbers)}", repository="acme/api")

    write()
    for place in interrupted(write):
        assert other_process(store), place
        assert other_thread(write), place
        write()
    assert gate.check()


# An interrupt as `with open(...)` ends leaves that file to the collector.
@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_a_fires_turn(tmp_path):
    journal = Journal(SimpleNamespace(receipts_path=tmp_path / "receipts.jsonl"))

    def has_turn():
        with journal.turn(SimpleNamespace(definition_id="nightly", target="acme")) as alone:
            return alone

    for place in interrupted(has_turn, lines_min=30):
        assert has_turn(), place


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_a_foremans_lock(tmp_path):
    state, recovery = tmp_path / "state.json", {"schema_version": 19, "tasks": {}, "dispatches": [], "events": []}
    state.write_text(json.dumps({"schema_version": 11, "assignments": [], "recovery": recovery}))

    def hold():
        with locked_snapshot(state, timeout=0):
            pass

    for _ in interrupted(hold):
        hold()


@pytest.mark.sqlite_only
def test_an_executors_lease(gate):
    gate.configure(limits())

    def supervise():
        with gate.supervise():
            pass

    supervise()
    for _ in interrupted(supervise):
        supervise()


def skip_the_grace(gate):
    """On a server, a run that left only by letting go of its lease counts a while longer. A held lease still counts."""
    if gate._store.shared:
        with gate._store.write() as transaction:
            transaction.execute("DELETE FROM absences")
            transaction.execute("INSERT INTO absences SELECT lease, 'epoch' FROM runs WHERE ended_at IS NULL")


def test_a_pools_slot(gate, store, other_process):
    gate.configure(limits(**ONE_SLOT))
    with Pools.open(store) as pools:

        def hold():
            with pools.slot("gpu", repository="acme/api", timeout=PATIENCE_SECONDS):
                pass

        hold()
        for place in interrupted(hold):
            skip_the_grace(gate)
            assert other_process(store), place
            assert other_thread(hold), place
            hold()
    assert gate.check()
