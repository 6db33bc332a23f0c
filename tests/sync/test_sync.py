"""Links, and `sync` against a server that shows what a real one cannot be made to."""

from datetime import UTC, datetime, timedelta

import pytest

from wipgate.adapters import Gate
from wipgate.adapters._store import tasks
from wipgate.policy import to_wire

from support import limits
from support.pools import gone
from support.remedies import unaddressed
from support.retelling import recorded, retold
from support.servers import answer, hang, html

LONG_AGO, LATER = "2001-01-01T00:00:00Z", "2999-01-01T00:00:00+02:00"


@pytest.fixture(autouse=True)
def _configured(gate):
    gate.configure(limits(9, 9))


def row(number=1, branch="b", ended=None, **changes):
    return {
        "number": number,
        "title": "Work",
        "state": "closed" if ended else "open",
        "merged": bool(ended),
        "head": {"ref": branch, "label": branch, "repo_id": 1},
        "base": {"repo_id": 1},
        "created_at": LONG_AGO,
        "updated_at": ended or LONG_AGO,
        "merged_at": ended,
        "closed_at": ended,
    } | changes


def begin(gate, task="t-1", **link):
    with gate.dispatch(task, repository="acme/api", **link):
        pass


def link_of(gate):
    return to_wire(gate.admit("t-1").link)


@pytest.mark.parametrize("command", ["admit", "start", "progression-run"])
def test_a_link_is_given_and_changed_at_any_time(cli, gate, command):
    for options, branch, number in [
        (("--branch", "b"), "b", None),
        (("--pull-request", 7), "b", 7),
        (("--branch", "b"), "b", 7),
        (("--branch", "c"), "c", None),
    ]:
        cli(command, "t-1", "--repo", "acme/api", *options)
        assert link_of(gate) == {"branch": branch, "pull_request": number}


@pytest.mark.parametrize("command", ["admit", "start"])
@pytest.mark.parametrize("option", ["--branch=a b", "--branch=", "--pull-request=0", "--pull-request=x"])
@pytest.mark.sqlite_only
def test_a_bad_link_is_refused_and_admits_nothing(cli, gate, command, option):
    assert cli(command, "t-1", "--repo", "acme/api", option).status == 2
    assert gate.check().tasks == 0


def test_a_link_outlasts_a_new_generation_but_not_a_reopening_or_a_move(gate):
    begin(gate, pull_request=7)
    assert gate.admit("t-1", again=True).link.pull_request == 7
    gate.close_task("t-1", outcome="abandoned")
    assert gate.admit("t-1", again=True).link is None
    gate.admit("t-1", pull_request=8)
    assert gate.admit("t-1", again=True, repository="acme/web").link is None


def test_a_repository_is_listed_once_and_old_pages_are_not_read(gate, serve):
    begin(gate, "t-1", branch="b")
    begin(gate, "t-2", branch="c")
    begin(gate, "t-3", pull_request=3)
    server = serve(
        answer([row(1), row(3, "d", title="[WIP] Work")]),
        answer([row(1, ended=LATER)], Link='<?page=2>; rel="next"'),
        answer([row(2, "c", LATER), row(4, "c", LONG_AGO)], Link='<?page=3>; rel="next"'),
    )
    assert [each.found for each in gate.sync(server.url).tasks] == ["merged", "merged", "draft"]
    assert sum("/pulls" in each.path for each in server.requests) == 3


@pytest.mark.parametrize("change", ["linked anew", "closed", "reopened"])
def test_a_task_that_changes_while_the_forge_is_read_is_left_alone(gate, serve, change):
    def meanwhile(handler):
        if change == "linked anew":
            gate.admit("t-1", pull_request=2)
        else:
            gate.close_task("t-1", outcome="abandoned")
        if change == "reopened":
            gate.admit("t-1", again=True)
            begin(gate, pull_request=1)
        answer(row(ended=LATER))(handler)

    begin(gate, pull_request=1)
    (followed,) = gate.sync(serve(meanwhile).url).tasks
    assert (followed.found, followed.changed) == ("outdated", False)
    assert gate.admit("t-1").outcome == ("abandoned" if change == "closed" else None)


@pytest.mark.parametrize(
    "fault",
    [
        hang,
        html,
        answer([None]),
        answer([row(2, ended=LATER, head=None)]),
        answer([row(2, ended=LATER, merged_at="soon")]),
    ],
)
@pytest.mark.sqlite_only
def test_half_an_answer_changes_nothing(gate, serve, fault):
    begin(gate, branch="b")
    result = gate.sync(serve(answer([row()]), fault).url, timeout=0.3)
    assert (bool(result), result.tasks[0].found) == (False, "unreadable")
    assert not gate.admit("t-1").integration


@pytest.mark.sqlite_only
def test_a_request_that_forgejo_could_not_load_is_named_as_such(gate, serve):
    begin(gate, branch="b")
    assert "could not load one of the pull requests of acme/api" in repr(gate.sync(serve(answer([None])).url))


def test_a_task_with_a_profile_keeps_its_phase_and_its_reviewer(gate, serve, tmp_path):
    gate.admit("t-1", repository="acme/api", profile="bounded", pull_request=1)
    with gate.dispatch("t-1") as step:
        (report := tmp_path / "report").write_text("Done.")
    assert gate.sync(serve(answer(row())).url)
    assert (gate.admit("t-1").phase, gate.admit("t-1").integration) == ("implement", True)
    gate.report(step.dispatch, report, verdict="pass")
    assert gate.start("t-1").role == "reviewer"


def test_a_merged_task_that_still_counts_says_what_frees_it(cli, gate, serve):
    step = gate.start("t-1", repository="acme/api", pull_request=1)
    assert f"wipgate settle {step.dispatch}" in unaddressed(
        cli("sync", "--forge-base", serve(answer(row(ended=LATER))).url).out
    )


@pytest.mark.sqlite_only
def test_bad_usage_comes_before_any_request(cli, gate, serve, tmp_path):
    begin(gate, branch="b")
    server = serve(answer([]))
    for options in (["--token-file", tmp_path / "none"], ["--store", tmp_path / "none"], ["--timeout", "-1"]):
        assert cli("sync", "--forge-base", server.url, *options).status == 2
    assert (cli("sync").status, cli("sync", "--forge-base", "forge").status, server.requests) == (2, 2, [])


@pytest.mark.parametrize("command", [["sync"], ["work", "--until-idle"]])
@pytest.mark.sqlite_only
def test_a_bad_base_is_refused(cli, serve, command):
    ran = cli(*command, "--forge-base", serve().url, "--base", "a b", *(["--", "true"] if "work" in command else []))
    assert (ran.status, "base branch 'a b'" in ran.err) == (2, True)


CLOSED = row(ended=LATER, merged=False)


def test_a_correction_passes_the_limits_makes_no_job_and_is_logged(gate, serve):
    gate.configure(limits(1, 1))
    gate.admit("t-1", repository="acme/api", profile="bounded", pull_request=1)
    with gate.dispatch("t-1") as step:
        gate.report(step.dispatch, text="Done.", verdict="pass")
    gate.sync(serve(answer(CLOSED)).url)
    begin(gate, "t-2")

    (followed,) = gate.sync(serve(answer(row())).url).tasks

    assert (followed.found, followed.corrected, gate.show("t-1").state) == ("open", True, "landing")
    assert (len(gate.status().tasks.holders), gate.queue().jobs, bool(gate.start("t-1"))) == (2, (), False)
    assert gate.events(task="t-1").events[-1].detail == {"afresh": False, "corrected": True}
    now = datetime.now(UTC)
    with gate._store.read() as transaction:
        stored = tasks.find(transaction, "t-1")
    assert retold(gate.events(task="t-1"), now) == recorded(stored, now)
    assert gate.check()


def test_only_what_sync_abandoned_within_the_week_is_read_again(store, serve, clock, monkeypatch):
    with Gate.open(store, clock=clock) as gate:
        for task, days in [("old", 2), ("confirmed", 0), ("recent", 6)]:
            begin(gate, task, pull_request=1)
            gate.sync(serve(answer(CLOSED)).url)
            if task == "confirmed":
                gate.close_task(task, outcome="abandoned")
            clock.advance(days=days)
        read, decode = [], tasks.read
        monkeypatch.setattr(tasks, "read", lambda name, record: read.append(name) or decode(name, record))

        assert gate.sync(serve(html).url).tasks == ()
        assert [each.task for each in gate.sync(serve(answer(row(ended=LATER))).url).tasks] == ["recent"]
        assert set(read) == {"recent"}


def test_a_task_is_abandoned_only_once_its_job_has_ended(cli, gate, serve):
    gate.admit("t-1", repository="acme/api", pull_request=1)
    with gate.job() as job:
        ran = cli("sync", "--forge-base", serve(answer(CLOSED)).url)
        assert (ran.out, job.cancelled) == ("t-1: #1 was closed unmerged; not abandoned while its job runs\n", False)
    gate.sync(serve(answer(CLOSED)).url)
    assert gate.show("t-1").state == "abandoned"


@pytest.mark.sqlite_only
def test_a_merge_settles_nothing_while_the_default_branch_is_unknown(gate, serve):
    begin(gate, pull_request=1)
    server = serve(answer(row(ended=LATER, base={"repo_id": 1, "ref": "topic"})), html)
    assert (gate.sync(server.url).tasks[0].found, gate.admit("t-1").outcome) == ("unreadable", None)


def test_the_branch_of_a_task_that_has_not_started_has_not_landed(gate, serve):
    begin(gate, pull_request=1)
    gate.admit("base", repository="acme/api", branch="topic")
    merged = row(ended=LATER, base={"repo_id": 1, "ref": "topic"})
    server = serve(answer(merged), answer({"default_branch": "main"}), answer([]), answer([merged]))
    assert [(each.found, each.stacked_on) for each in gate.sync(server.url).tasks] == [("stacked", "topic")]


@pytest.mark.sqlite_only
def test_an_abandoned_task_follows_its_new_link(gate, serve):
    begin(gate, pull_request=1)
    gate.sync(serve(answer(CLOSED)).url)
    gate.admit("t-1", branch="renamed")
    assert gate.sync(serve(answer([row(2, "renamed")]), answer([CLOSED])).url).tasks[0].corrected


def not_landed(gate):
    """As `show` and the log each tell it."""
    (closed,) = (each for each in gate.events("t-1") if each.kind == "closed")
    shown = [job.dispatch for job in gate.show("t-1").jobs if "did not land" in (job.problem or "")]
    assert shown == closed.detail.get("did_not_land", [])
    return shown


@pytest.mark.sqlite_only
def test_a_round_is_stopped_when_its_request_is_merged(desk, gate, serve):
    desk.admit("t-1", pull_request=1)
    with gate.job():
        pass
    gate.retry("t-1", feedback="Name it better.")
    work = desk.spawn("work", "--until-idle")
    agent = desk.running("t-1")
    gate.sync(serve(answer(row(ended=datetime.now(UTC).isoformat()))).url)
    assert (work.wait(20), gone(agent), desk.outcomes("t-1")) == (0, True, ["succeeded", "cancelled"])
    assert (desk.state("t-1"), not_landed(gate)) == (("merged", None), [gate.show("t-1").jobs[1].dispatch])


@pytest.mark.parametrize("in_time", [True, False])
def test_a_round_that_ended_before_the_sync_is_judged_by_the_time_of_the_merge(shift, serve, in_time):
    shift.admit("t-1", pull_request=1)
    shift.do()
    shift.gate.retry("t-1", feedback="Name it better.")
    with shift.gate.job() as job:
        shift.clock.advance(minutes=2)
    merged_at = shift.clock.now + timedelta(minutes=1 if in_time else -1)
    shift.clock.advance(minutes=2)
    shift.gate.sync(serve(answer(row(ended=merged_at.isoformat()))).url)
    assert not_landed(shift.gate) == ([] if in_time else [job.dispatch])


def test_the_job_that_opens_a_request_may_merge_it(shift, serve):
    shift.admit("t-1", pull_request=1)
    with shift.gate.job() as job:
        shift.gate.sync(serve(answer(row(ended=LATER))).url)
        assert not job.cancelled
    assert (shift.state("t-1"), not_landed(shift.gate)) == (("merged", None), [])
