"""Issues and questions through the library and the command line, on a forge and with a real store."""

import threading
import time

import psutil
import pytest

from wipgate.adapters import InputError, Workspaces

from support import agent, limits
from support.landings import on
from support.pools import until
from support.receivers import Hook

on_both_stores = pytest.mark.parametrize(
    "project", [pytest.param("github", marks=pytest.mark.long_on_postgres)], indirect=True
)


class Tracked:
    def __init__(self, project):
        self.project, self.gate, self.owner = project, project.gate, project.repository.split("/")[0]
        self.new_label("agent")

    def __getattr__(self, helper):
        project = self.project
        return lambda *given, **named: getattr(project.server, helper)(project.repository, *given, **named)

    def file(self, files=None, mends=None):
        title, body = agent.brief("Do it", files or {"a.txt": "a"}, mends).split("\n\n")
        self.label(number := self.issue(self.owner, title, body), self.owner, "agent")
        return number, f"{self.project.repository.lower()}#{number}"

    def sync(self, **options):
        synced = self.project.sync(issues="agent", repositories=[self.project.repository], **options)
        assert synced, synced
        return [str(each.change) for each in synced.issues]

    def ask(self, question):
        project = self.project
        options = Workspaces(
            project.server.url, forge=project.kind, token_file=project.token_file, root=project.folder / "root"
        )
        with self.gate.job(workspaces=options) as job:
            job.report(verdict="blocking", text=question)

    def merge_it(self, task):
        self.project.configure(merge="green")
        for _ in range(40):
            self.project.test()
            self.sync(land=True)
            if self.gate.show(task).state == "merged":
                return
        raise AssertionError(self.gate.show(task))


@pytest.fixture
def tracked(project):
    return Tracked(project)


@on("github", long=["gitea"])
def test_an_edit_stops_the_merge_until_a_retry_and_the_merge_closes_the_issue(project, tracked, cli):
    number, task = tracked.file()
    assert (tracked.sync(dry_run=True), project.gate.queue().jobs) == (["admitted"], ())
    assert (tracked.sync(), tracked.sync()) == (["admitted"], [])
    project.work()
    project.test()
    project.configure(merge="green")
    tracked.edit_issue(number, tracked.owner, title="Do it well")
    assert (tracked.sync(land=True), project.situation(task)) == (["edited"], ("stuck", "brief_changed"))
    assert project.gate.show(task).next == (f"wipgate retry '{task}'",)
    logged = project.gate.events().next_after
    assert cli("retry", task).status == 0
    assert [each.kind for each in project.gate.events(after=logged).events] == ["retried"]
    tracked.merge_it(task)
    assert (tracked.issue_state(number), len(project.runs()), tracked.sync()) == ("closed", 1, [])
    assert project.gate.check()


@on("github", long=["gitea"])
def test_an_issue_that_its_merge_has_left_open_is_closed_but_one_that_is_reopened_stays(project, tracked):
    number, task = tracked.file()
    tracked.sync()
    project.work()
    tracked.edit_issue(project.gate.show(task).link.pull_request, tracked.owner, body="It closes nothing.")
    # A forge counts in seconds.
    second = int(time.time())
    until(lambda: int(time.time()) > second)
    tracked.merge_it(task)
    assert (tracked.sync(), tracked.issue_state(number)) == ([], "closed")
    tracked.edit_issue(number, tracked.owner, state="open")
    assert (tracked.sync(), tracked.issue_state(number)) == (["not_admitted"], "open")


@on("github")
@pytest.mark.parametrize(
    ("words", "change", "back"),
    [
        ("is closed", {"state": "closed"}, {"state": "open"}),
        ("has lost its label", {"labels": []}, {"labels": [{"name": "Agent"}]}),
        ("was edited", {"title": "Do not"}, {"title": "Do it"}),
        ("could not be read", {"state": "unheard of"}, {"state": "open"}),
    ],
)
def test_a_sync_without_the_label_merges_nothing_whose_issue_is_in_doubt(project, tracked, words, change, back):
    number, task = tracked.file()
    tracked.sync()
    project.configure(merge="green")
    tracked.change(number, **change)
    project.turn()
    seen = project.gate.show(task).landing
    assert (project.situation(task)[0], seen.status) == ("landing", "unknown")
    assert seen.detail.startswith(f"Its issue {words}.")
    tracked.change(number, **back)
    project.land(task)


@on("github")
def test_an_edit_that_is_too_long_to_take_stops_the_merge_too(project, tracked):
    number, task = tracked.file()
    tracked.sync()
    project.work()
    project.test()
    project.configure(merge="green")
    tracked.edit_issue(number, tracked.owner, body="x" * 70_000)
    assert (tracked.sync(land=True), project.status(task)) == (["not_admitted"], "unknown")


@on("github")
def test_an_alert_links_the_issue_that_was_edited_and_says_where_to_answer_a_question(project, tracked, serve):
    (number, edited), hook = tracked.file(), Hook(serve)
    tracked.sync()
    project.work()
    tracked.edit_issue(number, tracked.owner, title="Do it well")
    _, asking = tracked.file()
    tracked.sync()
    tracked.ask("Which?")
    project.gate.alert(notify=hook.address, flush=True)
    told = {part.split()[0]: part.splitlines()[1:3] for part in hook.bodies[0].split("\n\n")}
    assert told[edited] == [project.gate.show(edited).landing.url, project.gate.show(edited).issue_url]
    assert (
        f"{project.gate.show(asking).issue_url}\nAnswer there, in a comment that begins with /agent" in hook.bodies[0]
    )


@on("github")
def test_closing_an_issue_stops_its_job(project, tracked):
    pid = project.folder / "pid"
    number = tracked.issue(tracked.owner, "Hang", agent.script({}, hangs=str(pid)))
    tracked.label(number, tracked.owner, "agent")
    tracked.sync()
    (working := threading.Thread(target=project.work, daemon=True)).start()
    until(lambda: pid.exists() and pid.read_text())
    tracked.edit_issue(number, tracked.owner, state="closed")
    assert tracked.sync() == ["abandoned"]
    until(lambda: not working.is_alive())
    (job,) = project.gate.show(f"{project.repository.lower()}#{number}").jobs
    assert (job.outcome, psutil.pid_exists(int(pid.read_text()))) == ("cancelled", False)
    assert project.server.pull_requests(project.repository) == []
    assert [each.cause for each in project.gate.status().activity.abandoned] == ["issue_closed"]


@on("github", long=["gitea"])
def test_a_task_whose_label_comes_back_goes_on_with_its_request(project, tracked, cli):
    number, task = tracked.file()
    tracked.sync()
    project.work()
    request = project.number(task)
    tracked.unlabel(number, tracked.owner, "agent")
    assert (tracked.sync(), tracked.sync(), project.gate.show(task).state) == (["abandoned"], [], "abandoned")
    for view in (["log"], ["status", "--since", "1h"], ["status", "--html", "-"]):
        assert "its issue lost its label" in cli(*view).out
    tracked.label(number, tracked.owner, "agent")
    assert tracked.sync() == ["admitted"]
    project.work()
    assert (project.number(task), len(project.runs())) == (request, 2)
    tracked.merge_it(task)


@on("github", long=["gitea"])
def test_a_question_is_posted_once_by_two_syncs_and_the_next_job_gets_it_with_its_answer(project, tracked):
    number, task = tracked.file()
    tracked.sync()
    tracked.ask(f"@all, which port? I have {project.token_file.read_text()}")
    assert (tracked.sync(), tracked.comments(number)) == ([], [])
    both = [threading.Thread(target=tracked.sync, kwargs={"land": True}) for _ in range(2)]
    for step in ("start", "join"):
        for each in both:
            getattr(each, step)()
    tracked.comment(number, project.server.user(), "/agent Port 666")
    assert (tracked.sync(land=True), project.situation(task)) == ([], ("stuck", "worker_blocked"))
    posted, _ = map(str, tracked.comments(number))
    assert ("which port?" in posted, "@all" in posted, project.token_file.read_text() in posted) == (True, False, False)
    tracked.comment(number, tracked.owner, "/agent Port 80")
    assert (tracked.sync(dry_run=True), tracked.sync(), tracked.sync()) == (["answered"], ["answered"], [])
    project.work()
    (feedback,) = project.runs()
    assert (feedback.index("which port?") < feedback.index("Port 80"), "Port 666" in feedback) == (True, False)


@on_both_stores
def test_a_question_in_a_later_round_goes_to_the_request_and_its_answer_begins_no_other(project, tracked):
    _, task = tracked.file(mends={"Port 80": {"port.txt": "80"}})
    tracked.sync()
    project.work()
    project.gate.retry(task, feedback="Listen on a port.")
    tracked.ask("Which?")
    assert (tracked.sync(land=True), len(tracked.comments(project.number(task)))) == (["asked"], 1)
    tracked.comment(project.number(task), tracked.owner, "/agent Port 80")
    assert tracked.sync(land=True) == ["answered"]
    project.work()
    tracked.merge_it(task)
    assert (project.text("port.txt"), len(project.runs())) == ("80", 2)


@on_both_stores
def test_status_names_what_is_not_admitted_and_work_admits_the_rest(project, tracked, cli):
    (first, blocker), (second, blocked) = tracked.file(), tracked.file()
    tracked.block(second, project.repository, first)
    done = cli("work", *project.arguments("--issues", "agent", "--repo", project.repository, "--until-idle"))
    assert [name for name, _ in agent.runs_in(project.folder / "runs")] == [blocker], done
    (passed,) = project.gate.status().not_admitted
    assert (passed.issue, passed.reason) == (blocked, "blocked")
    assert f"It is blocked by {blocker}." in cli("status").out

    tracked.edit_issue(first, tracked.owner, state="closed")
    where = ["--forge-base", project.server.url, "--forge", "github", "--token-file", project.token_file]
    told = cli("sync", *where, "--issues", "agent", "--issues-profile", "reviewed", "--repo", project.repository).out
    assert told.splitlines() == [f"{blocker}: closed as abandoned. Its issue is closed.", f"{blocked}: admitted"]
    assert (project.gate.status().not_admitted, project.gate.show(blocked).inputs.profile) == ((), "reviewed")


@pytest.mark.sqlite_only
@pytest.mark.parametrize("command", [["sync"], ["work", "--until-idle"]])
def test_issues_need_a_forge_and_a_repository(gate, cli, tmp_path, command):
    gate.configure(limits(1, 1))

    def refusal(*options):
        done = cli(*command, "--issues", "agent", *options, *["--", "true"] * (command[0] == "work"))
        assert done.status == 2
        return done.err

    git = ["--forge-base", tmp_path, "--forge", "git"]
    assert "--forge-base" in refusal("--repo", "acme/api")
    assert "--repo" in refusal(*git)
    assert "Plain git has no issues" in refusal(*git, "--repo", "acme/api")


@on("github")
def test_a_label_that_does_not_exist_is_refused_at_the_start(project):
    with pytest.raises(InputError, match="agnet"):
        project.sync(issues="agnet", repositories=[project.repository])
