"""Reading merged branches: time that grows with the history, and a number of processes that does not."""

import subprocess
from functools import partial
from unittest.mock import patch

from harness import absolute, interleaved, relative

from wipgate.adapters.history import from_git

from support.commits import git, many_merges

FEW, MANY = 2_000, 20_000


def _processes(repository, merges):
    with patch.object(subprocess, "Popen", wraps=subprocess.Popen) as started:
        assert len(from_git(repository).tasks) == merges
    return started.call_count


def bench_git(folder):
    """`from_git` on real repositories of merged branches. Processes are counted at `Popen`.

    Samples: 5.
    """
    few, many = (many_merges(folder / str(count), count) for count in (FEW, MANY))
    yield absolute(
        f"git processes for {MANY:,} merges (target: those for {FEW:,})",
        [_processes(many, MANY)],
        at_most=_processes(few, FEW),
        show="{:g}".format,
    )
    small, large, log = interleaved(
        partial(from_git, few),
        partial(from_git, many),
        partial(git, many, "log", "--format=%H %P %at %ct %s"),
        rounds=5,
    )
    yield relative(f"History from {MANY:,} merges", large, f"{FEW:,} merges", small, at_most=12)
    yield relative(f"History from {MANY:,} merges", large, "git log alone", log, at_most=None)
