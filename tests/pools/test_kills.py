from collections import Counter
from pathlib import Path

import pytest

from support import PYTHON, run
from support.pools import peaks, states, until

LIMITS = {"ci": (4, 2), "review": (3, 2)}


@pytest.mark.long
def test_32_processes_killed_at_random_never_pass_a_limit_and_leave_nothing(store, gate, pools, tmp_path):
    keys = ["maxConcurrent", "maxConcurrentPerRepository"]
    keys += ["maxConcurrentPullRequestTargets", "maxConcurrentPullRequestTargetsPerRepository"]
    gate.configure({"executor": dict(zip(keys, LIMITS["ci"] + LIMITS["review"], strict=True))})
    journal = tmp_path / "journal"
    # On a shared store each killed holder keeps its slot for the grace.
    kills = 10 if gate._store.shared else 80
    assert run(PYTHON, Path(__file__).with_name("storm.py"), journal, kills, timeout=120).status == 0

    most = peaks(journal)
    for scope, count in most.items():
        assert count <= (*LIMITS[scope[0]], 1)[len(scope) - 1], scope
    assert min(most["ci",], most["review",]) > 2, "the pools were never busy"

    def is_cleared():
        """With no daemon, it is the next run that clears away the last of the dead."""
        for pool in LIMITS:
            for repository in ("acme/a", "acme/b", "acme/c"):
                with pools.slot(pool, repository=repository, weight=2, timeout=30):
                    pass
        return not {"running", "waiting"} & set(states(store))

    assert is_cleared() or gate._store.shared
    until(is_cleared)
    outcomes = Counter(states(store))
    assert {"succeeded", "lost"} <= set(outcomes) <= {"succeeded", "lost", "failed"}
    assert outcomes["lost"] >= kills // 4
    left = {path.name for path in (tmp_path / "store").rglob("*") if not path.is_dir()}
    assert left <= {"commits", "owner.lock", "wipgate.sqlite3", "wipgate.sqlite3-wal", "wipgate.sqlite3-shm"}
