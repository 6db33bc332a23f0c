"""What a job pays for its workspace, in a large repository that git serves over HTTP."""

import hashlib
import itertools
import time

from harness import interleaved, relative, sized, timed_in_turns

from wipgate.adapters import Gate, Workspaces
from wipgate.adapters._workspace import BareCopy, Remote, Workspace

from support import limits
from support.commits import BASE, git
from support.repositories import Bare
from support.servers import Server

SIZE = sized(20_000)


def large(folder):
    """Each commit adds a file of 1 KB, in one of 200 folders."""
    script = []
    for number in range(SIZE):
        text = hashlib.shake_128(b"%d" % number).digest(256).hex(" ").replace(" 0", "\n0").ljust(1024)
        script += ["commit refs/heads/main", f"committer C <c@example.invalid> {BASE + number} +0000", "data 4", "Work"]
        script += [f"M 100644 inline {number % 10}/{number % 200}/{number}.txt", f"data {len(text)}", text]
    repository = Bare(folder)
    repository.git("fast-import", "--quiet", input="\n".join([*script, ""]).encode())
    repository.git("gc", "--quiet")
    return repository


def until_spawns(folder, workspaces):
    """Each job of one task notes the time and makes a change. Untimed, that is published, and sent back."""
    with Gate.open(folder / "store") as gate:
        gate.configure(limits(1, 1))
        gate.admit("task", repository="acme/api", brief="Work")
        while True:
            began = time.time()
            with gate.job(workspaces=workspaces) as job:
                job.run(["sh", "-c", 'touch "$0"; echo more >> work', str(folder / "spawned")])
            yield (folder / "spawned").stat().st_mtime - began
            gate.retry("task", feedback="Once more")


def bench_workspace(folder):
    """Preparing a new task's workspace; and from `Gate.job` until the command of a further round runs. The repository
    has 20,000 commits and 20,000 files of 1 KB, and `git http-backend` serves it on the same machine. The host has its
    bare copy, and nothing new was pushed.

    Samples: 5, and 3 after 3 to warm up.
    """
    repository, numbers = large(folder / "api.git"), itertools.count()
    with Server([repository.serve]) as server:
        bare = BareCopy(folder / "root", Remote(f"{server.url}/acme/api"))

        def prepare(task):
            return Workspace(bare, task).prepare(f"wipgate/{task}", None)

        def clone(*source):
            git(folder, "clone", "--quiet", *source, f"clone-{next(numbers)}")

        prepare("first")
        # A clone checks out only a branch, and the bare copy has none.
        git(bare.path, "update-ref", "HEAD", repository.head())
        first, shared = interleaved(
            lambda: prepare(f"t{next(numbers)}"), lambda: clone("--shared", bare.path), rounds=5
        )
        yield relative("A first workspace for a further task", first, "`git clone --shared`", shared, at_most=1.5)
        jobs = until_spawns(folder, Workspaces(server.url, forge="git", root=folder / "root"))
        clones = (interleaved(lambda: clone(bare.remote.url), rounds=1)[0][0] for _ in itertools.count())
        further, fresh = timed_in_turns(jobs, clones, rounds=3)
        yield relative(
            "A further job of a task, from its start to the spawn", further, "a fresh clone", fresh, at_most=0.1
        )
