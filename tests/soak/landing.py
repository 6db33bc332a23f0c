"""Issues arrive in waves on the real Gitea, and go through workspaces, a real CI and a maintainer to their merges."""

import itertools
import random
import time
from collections import Counter
from contextlib import ExitStack, contextmanager
from pathlib import Path

from wipgate.adapters._workspace.bare import LOOSE_OBJECTS_MAX

from . import gauges
from .night import JOBS
from .works import Works
from support import agent, limits
from support.ci import CI, PROJECT, a_test, colour
from support.commits import git
from support.gitea import running_gitea
from support.programs import require
from support.receivers import Hook
from support.servers import Server, broken

# Each wave has one of each. Their values are the rounds that such a task may take.
FATES = {"passes": [0], "breaks": [1], "reviewed": [1], "red": [0, 1], "blue": [0, 1], "asks": [0, 1], "closed": [0]}
QUESTION, OUTSIDERS = "Which number?", "/agent Words of an outsider."
# A `work` that is killed while it merges keeps the other waiting for two minutes.
WAVE_SECONDS_MAX = 600


@contextmanager
def landing_night(desk, server, seed, variables):
    with ExitStack() as stack:
        gitea = stack.enter_context(running_gitea(require("gitea")))
        hook = Hook(lambda behaviour: stack.enter_context(Server([behaviour])))
        night = LandingNight(desk, gitea, hook, seed)
        night.start(server, variables)
        yield night


def script(fate, mark, pid):
    """Each rewrites the files of its fate, so that the project does not grow. Its `mark` must reach the base."""
    done = {f"{fate}.py": f"VALUE = '{mark}'\n", **a_test(fate, fate, f"{fate}.VALUE.startswith('mark')")}
    wrong = done | {f"{fate}.py": f"VALUE = '{mark.upper()}'\n"}
    return {
        "passes": agent.script(done),
        "breaks": agent.script(wrong, {"breaks is wrong": done}),
        "reviewed": agent.script({"draft": mark.upper()}, {"Finish it.": done}),
        "asks": agent.script({}, {"Take 7.": done}, asks=QUESTION),
        "closed": agent.script({}, hangs=str(pid)),
    }.get(fate) or agent.script(colour(mark))


def place(task):
    repository, number = task.split("#")
    return repository, int(number)


class LandingNight:
    def __init__(self, desk, gitea, hook, seed):
        self.desk, self.gate, self._gitea, self._hook, self._chance = desk, desk.gate, gitea, hook, random.Random(seed)
        self._maintainer, self._outsider, self._robot = gitea.user(), gitea.user(), gitea.user()
        self._root, self._runs = desk.folder / "root", desk.folder / "runs"
        self.fates, self._marks, self._ci, self._done, self._loose = {}, {}, {}, set(), []
        for number in range(2):
            gitea.commit(repository := gitea.repository(self._maintainer), PROJECT)
            gitea.api("PUT", f"/repos/{repository}/collaborators/{self._robot}", {"permission": "write"})
            gitea.new_label(repository, "agent")
            self._ci[repository] = CI(gitea, repository, desk.folder / f"ci{number}.git")
        self._starts = {name: gitea.head(name) for name in self._ci}

    def start(self, server, variables):
        landing = {"merge": "approved", "checks": ["ci"], "settle_seconds": 0}
        queue = {"max_attempts": 4, "retry_seconds": 0.1, "breaker_tasks": 1000}
        self.gate.configure(limits(5, 5, task_landing=landing, task_queue=queue))
        self._token = self._gitea.token(self._robot, scopes=("write:repository", "write:issue"))
        variables |= {"WIPGATE_FORGE_TOKEN": self._token, "WIPGATE_NOTIFY": self._hook.address}
        options = ["--jobs", JOBS, "--forge-base", self._gitea.url, "--issues", "agent", "--sync-seconds", 1]
        options += ["--workspace", "--workspace-root", self._root, *(f"--repo={name}" for name in self._ci)]
        self.works = Works(self.desk, server, options, agent.command(self._runs), variables)
        self._until(self._are_closed, [self._file("passes", next(iter(self._ci)))])

    def wave(self, restart=None):
        """It returns once all are closed and cleared away. In a third of the waves, the receiver of alerts is down."""
        shared = self._chance.choice(list(self._ci))
        tasks = [
            self._file(fate, shared if fate in ("red", "blue") else self._chance.choice(list(self._ci)))
            for fate in self._chance.sample(list(FATES), len(FATES))
        ]
        self._hook.fault = broken if self._chance.random() < 1 / 3 else None
        blow_at = time.monotonic() + self._chance.uniform(1, 12)
        self._until(lambda _: (time.monotonic() > blow_at and self.works.strike()) or self._are_closed(tasks), tasks)
        if restart:
            self.works.restart(restart)
        self._until(self._are_closed, tasks)
        self._hook.fault = None

    def measure(self):
        self._loose.append(gauges.loose_objects(self._root))
        return gauges.of_root(self._root)

    def summary(self):
        return (
            f"{len(agent.runs_in(self._runs)):,} jobs, {sum(len(ci.verdicts) for ci in self._ci.values()):,} CI runs, "
            f"{len(self._hook.taken)} messages, at most {max(self._loose):,} loose objects"
        )

    def faults(self):
        tasks, told = {name: self.gate.show(name) for name in self.fates}, "\n".join(self._hook.bodies)
        wanted = {name for name, fate in self.fates.items() if fate != "closed"}
        events = self.gate.events(after=0, limit=100_000).events
        stuck = Counter(each.task for each in events if each.kind == "stuck")
        asking = [name for name, fate in self.fates.items() if fate == "asks"]
        alerts = {name: told.count(f"{name} needs you") - count for name, count in stuck.items()}
        merged = "".join(ci.mirror.git("log", "--patch", ci.mirror.fetch()["main"]) for ci in self._ci.values())
        kept = "".join(git(bare, "log", "--patch", "--glob=refs/kept") for bare in self._root.glob("*/bare.git"))
        requests = Counter(title for name in self._ci for title in self._titles(name))
        printed = "".join(path.read_text() for path in self.desk.folder.glob("*.out"))
        return {
            "tasks that ended wrongly": [
                name for name, task in tasks.items() if task.state != ("merged" if name in wanted else "abandoned")
            ],
            "issues that are still open": [name for name in tasks if self._gitea.issue_state(*place(name)) == "open"],
            "not one request": [name for name in tasks if requests[f"Add {self._marks[name]}"] != (name in wanted)],
            "work that is lost": [
                name for name, mark in self._marks.items() if f"'{mark}'" not in (merged if name in wanted else kept)
            ],
            "wrong rounds": {
                name: task.correction for name, task in tasks.items() if task.correction not in FATES[self.fates[name]]
            },
            "merged unapproved": [name for name in wanted if ("approved", name) not in self._done],
            "merged untested or red": [each for name in self._ci for each in self._untested(name)],
            "commits that were pushed away": "".join(
                ci.mirror.git("rev-list", *ci.verdicts, "--not", "--branches") for ci in self._ci.values()
            ),
            "an outsider was heard": [name for name, feedback in agent.runs_in(self._runs) if "outsider" in feedback],
            "not one question": [name for name in asking if self._questions(name) != 1 or stuck[name] != 1],
            "alerts that are lost": [name for name, more in alerts.items() if more < 0],
            "more alerts repeated than kills": sum(map(bool, alerts.values())) > self.works.kills.total() and alerts,
            "a secret was shown": [each for each in (self._token, self._hook.address) if each in printed + told],
            "loose objects pile up": max(self._loose) > 2 * LOOSE_OBJECTS_MAX and max(self._loose),
        }

    def _file(self, fate, repository):
        mark = f"mark{len(self.fates)}"
        body = script(fate, mark, self.desk.folder / f"{mark}.pid")
        number = self._gitea.issue(repository, self._maintainer, f"Add {mark}", body)
        self._gitea.label(repository, number, self._maintainer, "agent")
        self.fates[task := f"{repository}#{number}"], self._marks[task] = fate, mark
        return task

    def _until(self, condition, tasks):
        """Meanwhile the CI runs, and the people do their part."""
        deadline = time.monotonic() + WAVE_SECONDS_MAX
        while not condition(tasks):
            assert time.monotonic() < deadline, f"the wave does not end: {self.gate.status()}"
            self.works.check_alive()
            for ci in self._ci.values():
                ci.catch_up()
            for name in filter(self._events, tasks):
                self._look_after(name, self.gate.show(name))
            time.sleep(0.5)

    def _events(self, task):
        return [each.kind for each in self.gate.events(task=task).events]

    def _are_closed(self, tasks):
        are_closed = all("closed" in self._events(name) for name in tasks)
        return are_closed and not any(self._root.glob("tags/*/*"))

    def _look_after(self, name, task):
        gitea, fate, seen, mark = self._gitea, self.fates[name], task.landing, self._marks[name]
        if fate == "closed" and (self.desk.folder / f"{mark}.pid").exists() and self._is_first("closed", name):
            Path(task.workspace.path, "unfinished").write_text(f"'{mark}'")
            gitea.edit_issue(*place(name), self._maintainer, state="closed")
        is_asking = fate == "asks" and "stuck" in self._events(name) and self._questions(name)
        if is_asking and self._is_first("answered", name):
            gitea.comment(*place(name), self._outsider, OUTSIDERS)
            gitea.comment(*place(name), self._maintainer, "/agent Take 7.")
        if task.state == "landing" and seen and seen.status == "awaiting_review" and self._is_first(name, seen.head):
            request = (task.repository, seen.pull_request)
            gitea.comment(*request, self._outsider, OUTSIDERS)
            if fate == "reviewed" and self._is_first("objected", name):
                gitea.review(*request, self._maintainer, "changes", "Finish it.")
            else:
                gitea.review(*request, self._maintainer, "approve")
                self._done.add(("approved", name))

    def _is_first(self, *deed):
        is_first = deed not in self._done
        self._done.add(deed)
        return is_first

    def _questions(self, task):
        return sum(QUESTION in each for each in self._gitea.comments(*place(task)))

    def _titles(self, repository):
        for page in itertools.count(1):
            if not (rows := self._gitea.api("GET", f"/repos/{repository}/pulls?state=all&limit=50&page={page}")):
                return
            yield from (each["title"] for each in rows)

    def _untested(self, repository):
        """The merges whose files are not those of a head that has passed."""
        ci = self._ci[repository]
        for line in ci.mirror.git(
            "rev-list", "--first-parent", "--parents", f"{self._starts[repository]}..main"
        ).splitlines():
            merge, _, head = line.split()
            if not ci.verdicts.get(head) or ci.mirror.git("diff", head, merge):
                yield merge
