"""The view only looks, survives what it looks at, and reads at a glance."""

import os
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from wipgate.adapters._probes import inputs as digests
from wipgate.adapters._probes import worktree

from support import WIPGATE, run
from support.factory import commit, git, script, verdict

UNVERIFIED = ("preparation_unverified", None, None)


def files_of(folder):
    return {path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in folder.rglob("*")}


def touch(checkout):
    """With the same bytes at another time, git must read the file, and would like to refresh its index."""
    os.utime(checkout / "code.txt", (1, 1))


@pytest.fixture
def wrap_git(tmp_path, monkeypatch):
    def wrap(line):
        wrapper = script(tmp_path / "bin" / "git", f"{line}\nexec '{shutil.which('git')}' \"$@\"")
        monkeypatch.setenv("PATH", str(wrapper.parent), prepend=os.pathsep)

    return wrap


def test_the_view_leaves_the_store_and_the_checkout_unchanged(factory, folder, cli):
    def records():
        with closing(sqlite3.connect(folder / "wipgate.sqlite3")) as database:
            return list(database.iterdump())

    touch(checkout := factory.verifying())
    factory.admit("unplanned")
    before = records(), files_of(checkout)
    assert cli("workflow-readiness").json["counts"]["ready"] == 2
    assert (records(), files_of(checkout)) == before
    git(checkout, "status")
    assert files_of(checkout) != before[1], "a plain status does write"


def test_the_view_waits_for_no_writer(factory, gate):
    factory.admit()
    with ThreadPoolExecutor() as threads, gate._store.write() as transaction:
        transaction.execute("UPDATE tasks SET open = 0")
        assert threads.submit(gate.ready).result(30).counts.ready == 1


@pytest.mark.sqlite_only
def test_git_needs_no_index_lock(factory):
    touch(checkout := factory.verifying())
    (checkout / ".git/index.lock").write_text("Somebody else's.")
    assert factory.item().ready is True
    assert (checkout / ".git/index.lock").read_text() == "Somebody else's."


@pytest.mark.parametrize("setting", ["core.fsmonitor", "filter.own.clean", "filter.own.process", "hook"])
@pytest.mark.sqlite_only
def test_git_runs_no_program_of_the_checkout(factory, tmp_path, setting):
    checkout, ran = factory.verifying(), tmp_path / "ran"
    program = script(checkout / ".git/hooks/post-index-change", f": > '{ran}'")
    if setting != "hook":
        git(checkout, "config", setting, program := program.rename(tmp_path / "program"))
    script(checkout / ".git/info/attributes", "* filter=own")
    touch(checkout)
    assert factory.item().ready is True
    assert not ran.exists()
    run("git", "status", cwd=checkout)
    assert ran.exists(), "a plain status does run it"


@pytest.mark.sqlite_only
def test_the_callers_git_variables_are_ignored(factory, monkeypatch, tmp_path):
    factory.verifying()
    commit(other := factory.checkout(), "elsewhere")
    for name, path in [("DIR", other / ".git"), ("WORK_TREE", other), ("INDEX_FILE", "none"), ("TRACE", "trace")]:
        monkeypatch.setenv(f"GIT_{name}", str(tmp_path / path))
    assert factory.item().ready is True
    assert not (tmp_path / "trace").exists()


@pytest.mark.parametrize("name", ["code.txt", "untracked.txt"])
@pytest.mark.sqlite_only
def test_a_dirty_checkout_is_not_ready_whatever_its_settings_hide(factory, name):
    checkout = factory.verifying()
    git(checkout, "config", "status.showUntrackedFiles", "no")
    (checkout / name).write_text("Not committed.")
    assert factory.item().reason == "current_head_changed"


@pytest.mark.sqlite_only
def test_a_dirty_submodule_is_seen_without_running_its_monitor(factory, tmp_path):
    checkout = factory.checkout()
    git(checkout, "-c", "protocol.file.allow=always", "submodule", "add", factory.checkout(), "part")
    commit(checkout, "with a submodule")
    factory.verifying(checkout=checkout)
    git(checkout / "part", "config", "core.fsmonitor", script(tmp_path / "monitor", f": > '{tmp_path}/ran'"))
    assert factory.item().ready is True
    (checkout / "part/code.txt").write_text("Not committed.")
    assert factory.item().reason == "current_head_changed"
    assert not (tmp_path / "ran").exists()


@pytest.mark.filterwarnings("ignore:.*its own filter")
@pytest.mark.sqlite_only
def test_a_submodules_own_filter_is_not_run(factory, tmp_path):
    checkout, part = factory.checkout(), factory.checkout()
    (part / ".gitattributes").write_text("code.txt filter=own\n")
    git(part, "add", ".gitattributes")
    commit(part, "with a filter")
    git(checkout, "-c", "protocol.file.allow=always", "submodule", "add", part, "part")
    commit(checkout, "with a submodule")
    factory.verifying(checkout=checkout)
    git(checkout / "part", "config", "filter.own.clean", script(tmp_path / "filter", f": > '{tmp_path}/ran'; cat"))
    os.utime(checkout / "part/code.txt", (1, 1))
    assert factory.item().ready is True
    (checkout / "part/untracked").touch()
    assert factory.item().reason == "current_head_changed"
    assert not (tmp_path / "ran").exists()


@pytest.mark.sqlite_only
def test_a_folder_within_another_repository_is_not_taken_for_it(factory):
    outer = factory.checkout()
    git(outer, "clone", "-q", ".", "inner")
    factory.verifying(checkout=outer / "inner")
    shutil.rmtree(outer / "inner/.git")
    assert verdict(factory.item()) == UNVERIFIED


@pytest.mark.parametrize("line", ["exec sleep 600", "echo garbage; exit 0", "exit 128", "exec yes"])
@pytest.mark.sqlite_only
def test_a_hung_or_broken_git_makes_its_item_unknown_and_the_page_still_comes(factory, wrap_git, monkeypatch, line):
    factory.verifying("a")
    factory.admit("b")
    wrap_git(line)
    monkeypatch.setattr(worktree, "GIT_SECONDS_MAX", 0.2)
    broken, sound = factory.gate.ready().items
    assert (verdict(broken), sound.ready) == (UNVERIFIED, True)


@pytest.mark.parametrize("replace", [lambda _: None, os.mkdir, os.mkfifo], ids=["gone", "folder", "pipe"])
@pytest.mark.sqlite_only
def test_an_unreadable_report_makes_its_item_unknown(factory, replace):
    factory.admit(profile="full")
    (report := factory.work()).unlink()
    replace(report)
    assert verdict(factory.item()) == UNVERIFIED


@pytest.mark.sqlite_only
def test_one_call_runs_git_thrice_for_a_checkout_and_reads_a_shared_file_once(factory, wrap_git, tmp_path, monkeypatch):
    checkout, policy, log, read = factory.checkout(), factory.file(), tmp_path / "log", []
    for task in "abc":
        factory.verifying(task, checkout, policies=[policy], contract=policy)
    factory.verifying("off-the-page")
    wrap_git(f"pwd -P >> '{log}'")
    sha256 = digests._sha256
    monkeypatch.setattr(digests, "_sha256", lambda path: read.append(path) or sha256(path))
    assert factory.gate.ready(limit=3).counts.ready == 3
    assert log.read_text().splitlines() == [str(checkout.resolve())] * 3
    assert read.count(str(policy)) == 1


@pytest.mark.parametrize(
    "option",
    [
        *(f"--limit={value}" for value in (0, 51, -1, "ten", 1.5)),
        *(f"--offset={value}" for value in (-1, "x", 10**30)),
        *(f"--now={value}" for value in ("yesterday", "2027-01-05T12:00:00", "")),
        *(f"--task={value}" for value in ("unknown", "closed", "", "\udcff")),
    ],
    ids=ascii,
)
@pytest.mark.sqlite_only
def test_a_bad_option_is_refused_with_exit_2(factory, cli, option):
    factory.admit("closed")
    factory.gate.close_task("closed", outcome="merged")
    text, wire = cli("ready", option), cli("workflow-readiness", option)
    assert (text.status, text.out, wire.status, list(wire.json)) == (2, "", 2, ["error"])


@pytest.mark.parametrize("now", ["0001-01-01T00:00:00+00:00", "9999-12-31T23:59:59+00:00"])
def test_at_a_far_time_no_reading_is_fresh(factory, cli, now):
    factory.admit()
    factory.quota(quick=1)
    assert cli("workflow-readiness", "--now", now).json["items"][0]["reason"] == "measurement_required"


@pytest.mark.sqlite_only
def test_the_text_says_when_a_page_is_partial(factory, cli):
    assert cli("ready").out == "No task is open.\n"
    for task in "abc":
        factory.admit(task)
    assert "partial" not in cli("ready").out
    assert "partial: 2 of 3 open tasks. The next page is at --offset 2." in cli("ready", "--limit=2").out
    assert "partial: 0 of 3" in cli("ready", "--offset=7").out


@pytest.mark.sqlite_only
def test_on_a_narrow_terminal_each_task_is_one_row_and_shared_advice_is_given_once(factory, store):
    factory.admit("api-101")
    factory.admit("api-102")
    factory.admit("web-7")
    job = factory.send("web-7")
    shown = run(WIPGATE, "ready", env={"COLUMNS": "80", "FORCE_COLOR": "1", "TTY_COMPATIBLE": "1", "TERM": "xterm"})
    assert [line.rstrip() for line in shown.out.splitlines()] == [
        "TASK     PHASE      READY  START",
        "api-101  implement  yes    goes ahead",
        "api-102  implement  yes    goes ahead",
        "web-7    implement  no     refuses",
        "",
        "No quota reading is fresh.",
        f"  api-101, api-102: wipgate --store {store} quota KIND --remaining N",
        f"That job has been started already ({job}).",
        f"  web-7: when the job {job} ends, report it, with --lost if its worker died: "
        f"wipgate --store {store} report {job} FILE --verdict 'pass|blocking'",
        "",
        "2 ready (0 proved dispatchable), 1 not ready, 0 unknown.",
    ]


@pytest.fixture
def encrypted(factory, tmp_path):
    """A checkout whose own filter changes code.txt on its way into git, and leaves the file `ran`."""
    checkout = factory.checkout()
    git(
        checkout, "config", "filter.our.crypt.clean", script(tmp_path / "crypt", f": > '{tmp_path}/ran'; tr a-z n-za-m")
    )
    git(checkout, "config", "filter.our.crypt.required", "true")
    (checkout / ".gitattributes").write_text("code.txt filter=our.crypt\n")
    git(checkout, "add", ".gitattributes")
    commit(checkout, "secret")
    touch(checkout)
    (tmp_path / "ran").unlink()
    return checkout


@pytest.mark.filterwarnings("ignore:.*its own filter")
@pytest.mark.sqlite_only
def test_a_touched_file_behind_the_checkouts_own_filter_is_unknown_with_the_cause(factory, cli, encrypted, tmp_path):
    factory.verifying(checkout=encrypted)
    assert verdict(factory.item()) == UNVERIFIED
    assert "its own filter 'our.crypt'" in cli("ready").err
    assert not (tmp_path / "ran").exists()
    run("git", "status", cwd=encrypted)
    assert factory.item().ready is True


@pytest.mark.parametrize(
    "change",
    [
        lambda checkout: (checkout / "untracked").touch(),
        lambda checkout: (checkout / "code.txt").unlink(),
        lambda checkout: (checkout / "code.txt").chmod(0o755),
        lambda checkout: (checkout / ".gitattributes").write_text("code.txt filter=our.crypt\n\n"),
    ],
    ids=["untracked", "deleted", "mode", "unfiltered"],
)
@pytest.mark.filterwarnings("ignore:.*its own filter")
@pytest.mark.sqlite_only
def test_a_change_that_no_filter_explains_is_still_dirty(factory, encrypted, change):
    factory.verifying(checkout=encrypted)
    change(encrypted)
    assert factory.item().reason == "current_head_changed"
