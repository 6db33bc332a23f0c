"""The file that counts a folder's commits, while a gate keeps it open."""

from wipgate.adapters import Gate

from support import PYTHON, limits, run

DAEMON = """
import gc, os, sys
from wipgate.adapters import Gate
gate = Gate.open(sys.argv[1])
gate.hold(reason="Paused.")
if child := os.fork():
    sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
os.closerange(3, 64)
own = [os.open(os.devnull, os.O_RDONLY) for _ in range(32)]
del gate
gc.collect()
for descriptor in own:
    os.fstat(descriptor)
"""


def test_it_comes_back_after_it_was_removed(folder):
    with Gate.open(folder) as gate:
        gate.configure(limits())
        (folder / "commits").unlink()
        gate.hold(reason="Paused.")
        assert int((folder / "commits").read_text()) == 2


def test_a_forked_child_keeps_its_own_descriptors(folder):
    with Gate.open(folder) as gate:
        gate.configure(limits())
    assert run(PYTHON, "-c", DAEMON, folder) == (0, "", "")
