"""Issues go from their labels to their merges on the real Gitea, under `work` and under the example's foreman."""

import os
import subprocess
import time
from collections import Counter
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from support import PYTHON, ROOT, WIPGATE, agent, limits, run
from support.ci import CI, PROJECT, a_test
from support.shift import records_of

pytestmark = pytest.mark.sqlite_only

FOREMAN = ROOT / "examples" / "foreman.py"


def module(name, value=1):
    return {f"{name}.py": f"VALUE = {value}\n", **a_test(name, name, f"{name}.VALUE == {value}")}


class Factory:
    """wipgate has its own account, which is a writer like the maintainer's."""

    def __init__(self, gitea, gate, folder, count):
        self.gitea, self.gate, self.folder = gitea, gate, folder
        self.maintainer, robot, self.ci = gitea.user(), gitea.user(), {}
        for number in range(count):
            gitea.commit(repository := gitea.repository(self.maintainer), PROJECT)
            gitea.api("PUT", f"/repos/{repository}/collaborators/{robot}", {"permission": "write"})
            gitea.new_label(repository, "agent")
            self.ci[repository] = CI(gitea, repository, folder / f"ci{number}.git")
        token = gitea.token(robot, scopes=("write:repository", "write:issue"))
        self.variables = {"WIPGATE_FORGE_TOKEN": token, "HOME": str(folder), "XDG_DATA_HOME": str(folder)}
        self.agent = agent.command(folder / "runs")

    def issue(self, repository, name, body=None, *, author=None):
        """Gives its task's name."""
        body = body or agent.script(module(name))
        number = self.gitea.issue(repository, author or self.maintainer, f"Add {name}", body)
        self.gitea.label(repository, number, self.maintainer, "agent")
        return f"{repository}#{number}"

    def work(self, label="agent", repositories=None):
        named = [word for each in repositories or self.ci for word in ("--repo", each)]
        options = ["--forge-base", self.gitea.url, *named, "--issues", label, "--workspace", "--sync-seconds", "2"]
        return [WIPGATE, "work", *options, "--", *self.agent]

    def foreman(self):
        return [PYTHON, "-W", "error", FOREMAN, self.gitea.url, ",".join(self.ci), *self.agent]

    @contextmanager
    def running(self, command):
        """Gives a function that waits for a condition."""
        deadline, output = time.monotonic() + 900, self.folder / "output"

        def until(condition):
            while not condition():
                is_well = process.poll() is None and all(each.is_alive() for each in threads)
                assert (is_well, time.monotonic() < deadline) == (True, True), output.read_text()
                time.sleep(0.5)

        with ExitStack() as stack:
            log = stack.enter_context(open(output, "w"))
            threads = [stack.enter_context(each.running()) for each in self.ci.values()]
            process = stack.enter_context(
                subprocess.Popen(command, stdout=log, stderr=log, env=os.environ | self.variables)
            )
            stack.callback(process.kill)
            yield until
        assert "Traceback" not in output.read_text(), output.read_text()

    def tasks(self):
        return {task.name: task for task in records_of(self.gate)}

    def text(self, repository, path):
        (mirror := self.ci[repository].mirror).fetch()
        return mirror.git("show", f"main:{path}")


def place(task):
    repository, number = task.split("#")
    return repository, int(number)


@pytest.mark.long
@pytest.mark.timeout(1000)
@pytest.mark.parametrize("command", [Factory.work, Factory.foreman])
def test_twelve_issues_in_three_repositories(gitea, gate, tmp_path, command):
    factory, began = Factory(gitea, gate, tmp_path, 3), time.monotonic()
    (api, web, docs), maintainer, outsider, pid = factory.ci, factory.maintainer, gitea.user(), tmp_path / "pid"
    gate.configure(limits(5, 5, task_landing={"merge": "approved", "checks": ["ci"], "settle_seconds": 0}))
    closed = factory.issue(api, "needless", agent.script({}, hangs=str(pid)))
    asking = factory.issue(api, "colour", agent.script({}, {"Take 7.": module("colour", 7)}, asks="Which number?"))
    blocker, *_ = (factory.issue(api, name) for name in ("first", "second", "third"))
    # Five are before it, so it has no slot until the maintainer acts.
    edited = factory.issue(api, "edited")
    blocked = factory.issue(web, "blocked")
    gitea.block(*place(blocked), *place(blocker))
    for repository, name in [(web, "page"), (web, "form"), (docs, "guide"), (docs, "index")]:
        factory.issue(repository, name)
    # Gitea takes the times of the label and of the issue's change apart, and they must be of one second.
    time.sleep(1 - time.time() % 1)
    suggested = factory.issue(docs, "suggested", author=outsider)
    done, approved = set(), set()

    def once(act, *arguments, **named):
        if (key := (act.__name__, *arguments)) not in done:
            done.add(key)
            act(*arguments, **named)

    def the_maintainer_is_done():
        tasks = factory.tasks()
        assert blocked not in tasks or gitea.issue_state(*place(blocker)) == "closed"
        if pid.exists():
            once(gitea.edit_issue, *place(closed), maintainer, state="closed")
        if gitea.comments(*place(asking)):
            once(gitea.comment, *place(asking), outsider, "/agent Take 13.")
            once(gitea.comment, *place(asking), maintainer, "/agent Take 7.")
        for task in tasks.values():
            if (seen := task.landing.seen) and seen.status == "awaiting_review" and seen.head not in approved:
                gitea.review(task.repository, seen.pull_request, maintainer, "approve")
                approved.add(seen.head)
        return sum(bool(task.closures) for task in tasks.values()) == 12

    with factory.running(command(factory)) as until:
        until(lambda: len(factory.tasks()) == 11)
        assert [(each.issue, each.reason) for each in gate.status().not_admitted] == [(blocked, "blocked")]
        brief = gate.show(edited).brief
        gitea.edit_issue(*place(suggested), outsider, body=agent.script(module("suggested", 666)))
        gitea.edit_issue(*place(edited), maintainer, body=agent.script(module("edited", 2)))
        until(lambda: gate.show(edited).brief != brief)
        until(the_maintainer_is_done)
        until(lambda: not Path("/proc", pid.read_text()).exists())

    states = {name: gate.show(name).state for name in factory.tasks()}
    assert (states.pop(closed), Counter(states.values())) == ("abandoned", {"merged": 11})
    assert {gitea.issue_state(*place(name)) for name in states} == {"closed"}
    assert [[each["merged"] for each in gitea.pull_requests(name)] for name in factory.ci] == [
        [True] * count for count in (5, 3, 3)
    ]
    values = [factory.text(*each) for each in [(api, "colour.py"), (api, "edited.py"), (docs, "suggested.py")]]
    assert values == ["VALUE = 7", "VALUE = 2", "VALUE = 1"]
    runs = agent.runs_in(tmp_path / "runs")
    assert Counter(task for task, _ in runs) == dict.fromkeys([*states, closed], 1) | {asking: 2}
    answer = [feedback for task, feedback in runs if task == asking][1]
    assert [words in answer for words in ("Which number?", "Take 7.", "Take 13.")] == [True, True, False]
    assert sum("Which number?" in each for each in gitea.comments(*place(asking))) == 1
    assert all(ci.test(ci.mirror.fetch()["main"])[0] for ci in factory.ci.values())
    assert gate.check()
    print(f"{time.monotonic() - began:.0f} s, {len(runs)} agent runs")


def test_the_examples_foreman_merges_an_issue_in_under_30_lines(gitea, gate, tmp_path):
    factory = Factory(gitea, gate, tmp_path, 1)
    gate.configure(limits(task_landing={"merge": "green", "checks": ["ci"], "settle_seconds": 0}))
    task = factory.issue(*factory.ci, "first")
    with factory.running(factory.foreman()) as until:
        until(lambda: gitea.issue_state(*place(task)) == "closed")
    assert factory.text(*factory.ci, "first.py") == "VALUE = 1"
    assert len(FOREMAN.read_text().splitlines()) < 30


def test_work_does_not_start_with_an_unknown_label_or_a_hidden_repository(gitea, gate, tmp_path):
    factory, hidden = Factory(gitea, gate, tmp_path, 1), gitea.repository(gitea.user(), private=True)
    gate.configure(limits())
    for command, words in [
        (factory.work("agnet"), "has no label 'agnet'. Did you mean 'agent'?"),
        (factory.work(repositories=[hidden]), f"Check the name {hidden}, and that the token may read"),
    ]:
        ran = run(*command, env=factory.variables, timeout=60)
        assert (ran.status, words in " ".join(ran.err.split())) == (2, True), ran.err
