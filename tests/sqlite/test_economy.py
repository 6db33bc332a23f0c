"""What keeps a command quick, as far as that can be told without a clock."""

import subprocess

from wipgate.adapters import Gate
from wipgate.adapters._store import schema
from wipgate.policy._queue import FOR_EVER, NEW

from support import PYTHON, limits


def test_the_indexes_of_the_queue_have_the_numbers_of_its_rule():
    assert (f"stage < {NEW}", f"stage = {NEW}") == (schema.STARTED, schema.UNSTARTED)
    assert schema.CLEAR.endswith(f" < {FOR_EVER}")


def test_capacity_imports_the_rules_of_no_other_part(tmp_path):
    with Gate.open(tmp_path) as gate:
        gate.configure(limits())
    code = "import sys; from wipgate.adapters._cli.main import main; main(sys.argv[1:]); print(*sys.modules)"
    arguments = ["capacity", "new", "--repo", "acme/api", "--store", tmp_path]
    imported = subprocess.check_output([PYTHON, "-c", code, *arguments], text=True).split()
    assert "wipgate.policy._capacity" in imported
    assert not {f"wipgate.policy._{part}" for part in ("readiness", "queue", "log", "explain", "pools")} & set(imported)
