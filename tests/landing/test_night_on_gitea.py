"""Twenty tasks go through two `work`s that are killed now and then, on the real Gitea, with a real CI."""

import random
import subprocess
import time
from collections import Counter

import pytest

from support import WIPGATE
from support.ci import CALLER, MEND_CALLER, RENAME, a_test, colour
from support.landings import on
from support.shift import records_of

COLOURS = ["red", "green", "blue", "black", "white"]


def module(name, value=1):
    return {f"{name}.py": f"VALUE = {value}\n", **a_test(name, name, f"{name}.VALUE == 1")}


def admit_all(project):
    project.admit("rename", RENAME, MEND_CALLER)
    project.admit("caller", CALLER, MEND_CALLER)
    project.admit("broken", module("broken", 2), {"broken is wrong": module("broken")})
    project.admit("reviewed", module("reviewed"), {"Add a note": {"note": "As asked.\n"}})
    for name in COLOURS:
        project.admit(name, colour(name))
    for number in range(11):
        project.admit(f"plain{number}", module(f"plain{number}"))


class Person:
    """A writer who approves each new head, asks one task for changes first, and once breaks the base."""

    def __init__(self, project):
        self.project, self.name = project, project.server.member(project.repository)
        self.reviewed, self.pushed = set(), []

    def look(self, tasks):
        project, seen = self.project, {task.name: task.landing.seen for task in tasks if task.landing.seen}
        # All begin at one base, or they would not get in each other's way.
        if not all(task.landing.review_since for task in tasks):
            return
        for name, each in seen.items():
            if each.status == "awaiting_review" and (name, each.head) not in self.reviewed:
                is_first = all(name != earlier for earlier, _ in self.reviewed)
                verdict = ("changes", "Add a note.") if name == "reviewed" and is_first else ("approve",)
                project.server.review(project.repository, each.pull_request, self.name, *verdict)
                self.reviewed.add((name, each.head))
        if not self.pushed and sum(bool(task.closures) for task in tasks) >= 6:
            self.pushed.append(project.push(module("slip", 2)))
        elif len(self.pushed) == 1 and any(each.status == "base_failing" for each in seen.values()):
            self.pushed.append(project.push(module("slip")))


@pytest.mark.timeout(1600)
@on(long=["gitea"])
def test_all_land_and_no_merge_turns_the_base_red(project):
    project.configure(merge="approved")
    start, person, chance, kills = project.head(), Person(project), random.Random(24), 0
    admit_all(project)
    command, began = [WIPGATE, "work", *project.arguments("--sync-seconds", 2)], time.monotonic()
    with open(project.folder / "work.log", "a") as log, project.ci.running() as ci:

        def work():
            return subprocess.Popen(command, stdout=log, stderr=log)

        works, kill_at = [work(), work()], began + 5
        try:
            while (tasks := records_of(project.gate)) and not all(task.closures for task in tasks):
                assert time.monotonic() < began + 1500, project.gate.status()
                assert (ci.is_alive(), *(each.poll() for each in works)) == (True, None, None)
                person.look(tasks)
                if time.monotonic() >= kill_at:
                    works[which := chance.randrange(2)].kill()
                    works[which].wait()
                    works[which], kill_at, kills = work(), time.monotonic() + chance.uniform(10, 30), kills + 1
                time.sleep(0.5)
        finally:
            for each in works:
                each.kill()
                each.wait()

    assert Counter(project.gate.show(task.name).state for task in tasks) == {"merged": 20}
    assert "Traceback" not in (project.folder / "work.log").read_text()
    project.test()
    history = project.ci.mirror.git("rev-list", "--first-parent", f"{start}..main").split()
    merges = [each for each in history if each not in person.pushed]
    # Gitea may push a merge whose call was cut off, and yet leave the request open. Its second merge changes nothing.
    changing = [each for each in merges if project.ci.mirror.git("diff", f"{each}^", each)]
    assert len(merges) - len(changing) <= kills
    assert (len(changing), len(project.server.pull_requests(project.repository))) == (20, 20)
    assert [each for each in history if not project.ci.test(each)[0]] == person.pushed[:1]
    for merge in merges:
        head = project.ci.mirror.git("rev-parse", f"{merge}^2")
        assert (project.ci.verdicts[head], project.ci.mirror.git("diff", head, merge)) == (True, "")
    rounds = {task.name: task.round for task in tasks}
    assert sorted(rounds.pop(name) for name in COLOURS) == [0, 1, 1, 1, 1]
    assert rounds.pop("rename") + rounds.pop("caller") == 1
    assert {name: count for name, count in rounds.items() if count} == {"broken": 1, "reviewed": 1}
    assert (project.text("colours.py").count("append"), project.text("note")) == (5, "As asked.")
    assert project.gate.check()
    print(f"{kills} kills, {len(project.runs())} agent runs, {len(project.ci.verdicts)} CI runs")
