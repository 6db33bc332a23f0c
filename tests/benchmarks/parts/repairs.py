"""How long a failed check lies before its repair has a worker, under a real `work` on the real Gitea."""

import random
import subprocess
import time

from harness import absolute, sized

from wipgate.adapters import Gate

from support import WIPGATE
from support.gitea import running_gitea
from support.landings import Project
from support.programs import require

SYNC_SECONDS = 2
ROUNDS = sized(15)


def bench_failed_check(folder):
    with running_gitea(require("gitea")) as gitea, Gate.open(folder / "store") as gate:
        project, chance, samples = Project("gitea", gitea, folder, gate), random.Random(1), []
        project.configure(max_rounds=ROUNDS)
        project.admit("t", {"count": "0"}, {f"Write {n}.": {"count": str(n + 1)} for n in range(ROUNDS)})
        command = [WIPGATE, "work", "--store", folder / "store", *project.arguments("--sync-seconds", SYNC_SECONDS)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as work:
            try:
                for number in range(ROUNDS):
                    next(line for line in work.stdout if "t: pushed to" in line)
                    head = project.head("wipgate/t")
                    time.sleep(chance.uniform(SYNC_SECONDS, 2 * SYNC_SECONDS))
                    gitea.check(project.repository, head, "ci", "failure", f"Write {number}.")
                    failed_at = time.monotonic()
                    next(line for line in work.stdout if "t: developer started" in line)
                    samples.append(time.monotonic() - failed_at)
            finally:
                work.terminate()
                work.communicate()
    row = absolute("From a failed check to its repair's reservation", samples, at_most=SYNC_SECONDS + 1)
    yield row._replace(floor=f"`--sync-seconds`: {SYNC_SECONDS} s", met=max(samples) <= SYNC_SECONDS + 1)
