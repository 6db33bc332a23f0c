from support import PYTHON, run

SCRIPT = """
import gc
from wipgate.adapters._cli import entry, main
usual = gc.get_threshold()
def command():
    before = gc.get_threshold()
    gc.collect()
    print(before > usual, gc.get_threshold() == usual)
main.main = command
entry.run()
"""


def test_only_the_first_collection_of_garbage_is_put_off():
    assert run(PYTHON, "-c", SCRIPT).out == "True True\n"
