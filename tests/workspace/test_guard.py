"""The guard that ends our git when we are killed."""

import subprocess
import sys

import pytest

from support.pools import gone, until

PRELUDE = "import os, subprocess; from wipgate.adapters._system.capture import capture\n"


def python(script):
    return subprocess.run([sys.executable, "-c", PRELUDE + script], capture_output=True, text=True).stdout


def test_a_guarded_program_runs_no_hook_for_a_fork_which_another_thread_could_break():
    script = """
os.register_at_fork(before=lambda: print("forked"))
print(capture(["true"], seconds=60, env=os.environ, guarded=True).status)
"""
    assert python(script) == "0\n"


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_a_program_ends_though_its_caller_is_killed_as_it_starts():
    script = """
class Killed(subprocess.Popen):
    def __init__(self, command, **how):
        super().__init__(command, **how)
        if command[0] == "sleep":
            print(self.pid, flush=True)
            os.kill(os.getpid(), 9)

subprocess.Popen = Killed
capture(["sleep", "600"], seconds=60, env=os.environ, guarded=True)
"""
    pid = int(python(script))
    until(lambda: gone(pid))
