"""How long a failed check, a label or an answer waits for its job, under a real `work` on the real Gitea."""

import random
import subprocess
import time
from contextlib import contextmanager

from harness import absolute, sized

from wipgate.adapters import Gate

from support import WIPGATE, agent
from support.gitea import running_gitea
from support.landings import Project
from support.programs import require

SYNC_SECONDS = 2
ROUNDS = sized(15)


def bench_failed_check(folder):
    """The failure comes at a random moment, with one task in flight and `settle_seconds: 0`. The slowest must meet the
    target.

    Samples: 15.
    """
    with on_gitea(folder) as project:
        project.configure(max_rounds=ROUNDS)
        samples = []
        project.admit("t", {"count": "0"}, {f"Write {n}.": {"count": str(n + 1)} for n in range(ROUNDS)})
        with Watch(project).working() as watch:
            for number in range(ROUNDS):
                watch.until("t: pushed to")
                head = project.head("wipgate/t")
                samples.append(watch.time("t", project.server.check, head, "ci", "failure", f"Write {number}."))
    yield row("From a failed check to its repair's reservation", samples)


def bench_label_and_answer(folder):
    """Each issue's agent asks a question, and gets its answer. Then the issue is closed. As `failed_check`."""
    with on_gitea(folder) as project:
        gitea, repository, labels, answers = project.server, project.repository, [], []
        writer, script = gitea.member(repository), agent.script({}, {"Blue": {"colour": "blue"}}, asks="Which colour?")
        gitea.new_label(repository, "agent")
        with Watch(project).working("--repo", repository, "--issues", "agent") as watch:
            for _ in range(ROUNDS):
                number = gitea.issue(repository, writer, body=script)
                labels.append(watch.time(task := f"{repository}#{number}", gitea.label, number, writer, "agent"))
                while not gitea.comments(repository, number):
                    time.sleep(0.2)
                answers.append(watch.time(task, gitea.comment, number, writer, "/agent Blue."))
                watch.until(f"{task}: pushed to")
                gitea.edit_issue(repository, number, writer, state="closed")
    yield row("From a label to its job's reservation", labels)
    yield row("From an answer to its job's reservation", answers)


@contextmanager
def on_gitea(folder):
    with running_gitea(require("gitea")) as gitea, Gate.open(folder / "store") as gate:
        yield Project("gitea", gitea, folder, gate)


class Watch:
    def __init__(self, project):
        self._project, self._chance = project, random.Random(1)

    @contextmanager
    def working(self, *options):
        arguments = self._project.arguments("--sync-seconds", SYNC_SECONDS, *options)
        command = [WIPGATE, "work", "--store", self._project.folder / "store", *arguments]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as self._work:
            try:
                yield self
            finally:
                self._work.terminate()
                self._work.communicate()

    def until(self, words):
        next(line for line in self._work.stdout if words in line)

    def time(self, task, act, *arguments):
        """The seconds from an act in the repository, at a random moment, to the task's next job."""
        time.sleep(self._chance.uniform(SYNC_SECONDS, 2 * SYNC_SECONDS))
        act(self._project.repository, *arguments)
        began = time.monotonic()
        self.until(f"{task}: developer started")
        return time.monotonic() - began


def row(work, samples):
    found = absolute(work, samples, at_most=SYNC_SECONDS + 1)
    return found._replace(floor=f"`--sync-seconds`: {SYNC_SECONDS} s", met=max(samples) <= SYNC_SECONDS + 1)
