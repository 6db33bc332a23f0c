"""`log`, and following it."""

import json
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

import pytest

from wipgate.adapters import Gate

from support import NOW, WIPGATE, limits

API, WEB = "acme/api", "acme/web"
WRITERS, ROUNDS = 16, 10


@pytest.fixture
def told(store, clock):
    """Five events, an hour apart; the clock stands half an hour after the last."""
    with Gate.open(store, clock=clock, actor="ops") as gate:
        for call in (
            lambda: gate.configure(limits()),
            lambda: gate.admit("a", repository=API),
            lambda: gate.admit("b", repository=WEB),
            lambda: gate.hold("a", reason="Wait."),
            lambda: gate.hold(repository=WEB, reason="Deploy."),
        ):
            clock.advance(hours=1)
            call()
        clock.advance(minutes=30)
        yield gate


@contextmanager
def following(*options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([WIPGATE, "log", "--follow", *options], text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def test_each_option(told, cli):
    for options, numbers, next_after in [
        ("", [1, 2, 3, 4, 5], 5),
        ("a", [2, 4], 4),
        ("unknown", [], 5),
        ("--repo ACME/Web", [3, 5], 5),
        ("a --repo acme/web", [], 5),
        ("--limit 2", [4, 5], 5),
        ("--after 0 --limit 2", [1, 2], 2),
        ("--after 2 a", [4], 4),
        ("--after 5", [], 5),
        ("--after 9", [], 9),
        ("--since 2027-01-05T18:00:00+02:00", [4, 5], 5),
        ("--since 2027-01-05T16:00:00.000001Z", [5], 5),
        ("--since 0001-01-01T00:00:00+02:00 --limit 1", [5], 5),
        ("--since 9999-12-31T23:00:00-02:00", [], 5),
        ("--since 99999d --limit 1", [5], 5),
    ]:
        page = cli("log", "--json", *options.split()).json
        assert ([each["seq"] for each in page["events"]], page["next_after"]) == (numbers, next_after)
    assert [each.seq for each in told.events(since=timedelta(hours=2))] == [4, 5]
    assert cli("log", "--json", "--limit", 1).json["events"] == [
        {
            "seq": 5,
            "at": (NOW + timedelta(hours=5)).isoformat(),
            "kind": "held",
            "task": None,
            "repository": WEB,
            "dispatch": None,
            "actor": "ops",
            "detail": {"reason": "Deploy.", "name": None, "until": None},
        }
    ]
    assert cli("log", "a").out.splitlines()[-1].endswith("a: A hold was put on it: Wait.  by ops")


@pytest.mark.sqlite_only
def test_bad_options_are_refused(told, cli):
    for options in (
        "--since 99999999999d",
        "--limit 0",
        "--limit 100001",
        "--after -1",
        "--since soon",
        "--since 2027-01-05",
        "--repo x",
    ):
        for more in ([], ["--follow"]):
            ran = cli("log", "--json", *options.split(), *more)
            assert (ran.status, list(ran.json)) == (2, ["error"]), options


def test_a_mistyped_store_is_no_empty_log(folder, cli):
    assert cli("log", "--json").json["error"]["code"] == "not_configured"
    assert not Path(folder).exists()


def test_a_page_has_a_hundred_by_default(folder, cli):
    with Gate.open(folder) as gate:
        gate.configure(limits())
        for number in range(101):
            gate.hold(reason=f"Number {number}.")
    assert [each["seq"] for each in cli("log", "--json").json["events"]] == list(range(3, 103))


def test_text_stays_text(gate, cli, monkeypatch):
    text = "[red]%s ? '; DROP TABLE events -- Zürich"
    gate.configure(limits())
    gate.admit(text, repository=API)
    monkeypatch.setenv("WIPGATE_DISPATCH", "\x1b[2J\nforged")
    gate.hold(text, reason=text)
    _, held = cli("log", "--json", text).json["events"]
    assert (held["task"], held["detail"]["reason"]) == (text, text)
    _, line = cli("log", text).out.splitlines()
    assert line.count(text) == 2
    assert "\x1b" not in line


def test_a_follower_gets_each_line_at_once_and_ends_quietly(told):
    with following("--json", "--after", "3", "--limit", "1", "a") as process:
        assert json.loads(process.stdout.readline())["seq"] == 4
        for number in range(3):
            told.hold("b", reason=f"Another task's, number {number}.")
            told.hold("a", reason=f"Number {number}.")
            assert json.loads(process.stdout.readline())["detail"]["reason"] == f"Number {number}."
        process.send_signal(signal.SIGINT)
        assert (process.wait(30), process.stderr.read()) == (-signal.SIGINT, "")


@pytest.mark.sqlite_only
@pytest.mark.parametrize("options", [["--json"], []])
def test_a_follower_ends_when_its_pipe_is_closed(told, options):
    with following("--after", "4", *options) as process:
        assert process.stdout.readline()
        process.stdout.close()
        told.resume("a")
        assert process.wait(30) != 0
        assert process.stderr.read() == ""


def test_a_slow_follower_loses_nothing_to_its_span(told, clock):
    follower = told.follow(since=timedelta(hours=1), timeout=0)
    assert next(follower).seq == 5
    told.resume("a")
    clock.advance(hours=2)
    assert [each.seq for each in follower] == [6]


def test_a_follower_outlasts_the_loss_of_its_connections(postgres):
    with Gate.open(store := postgres.new_store()) as gate:
        gate.configure(limits())
    with following("--json", "--store", store) as process:
        for number in (1, 2):
            assert json.loads(process.stdout.readline())["seq"] == number
            postgres.terminate_backends()
            with Gate.open(store) as gate:
                gate.hold(reason=f"Number {number}.")
        assert json.loads(process.stdout.readline())["seq"] == 3


def test_with_sixteen_writers_a_reader_that_resumes_gets_each_event_once(postgres):
    store, together = postgres.new_store(), threading.Barrier(WRITERS)

    def write(writer):
        """Settling and closing share the owner lock, so their commits overlap."""
        with Gate.open(store) as gate:
            steps = [gate.start(f"t-{writer}-{number}", repository=API) for number in range(ROUNDS)]
            together.wait(120)
            for step in steps:
                gate.settle(step.dispatch, "applied")
                gate.close_task(step.task, outcome="merged")

    with Gate.open(store) as gate, ThreadPoolExecutor(WRITERS) as threads:
        gate.configure(limits(1000, 1000))
        writers, seen, after, last = [threads.submit(write, each) for each in range(WRITERS)], [], 0, False
        while not last:
            done = all(each.done() for each in writers)
            page = gate.events(after=after, limit=25)
            seen, after, last = [*seen, *page], page.next_after, done and not page
        assert [each.result() for each in writers] == [None] * WRITERS
    assert [each.seq for each in seen] == list(range(1, 2 + 4 * WRITERS * ROUNDS))
    assert len({(each.task, each.kind) for each in seen}) == len(seen)


def test_a_copy_has_the_same_log_and_goes_on_from_it(told, store, postgres, tmp_path, cli):
    for place in (tmp_path / "copy", postgres.new_store()):
        assert cli("store", "copy", store, place).status == 0
        with Gate.open(place) as copy:
            assert copy.events() == told.events()
            copy.resume("a")
            assert [(each.seq, each.kind) for each in copy.events(after=5)] == [(6, "resumed")]


def test_since_gives_all_and_a_page_that_is_cut_says_so(told, cli):
    for number in range(120):
        told.hold(reason=f"Number {number}.")
    for options, first, last, said in [
        ("--since 2001-01-01T00:00:00Z", 1, 125, ""),
        ("--limit 125", 1, 125, ""),
        ("", 26, 125, "Earlier events are left out. For more, raise --limit.\n"),
        ("--since 2001-01-01T00:00:00Z --limit 124", 2, 125, "Earlier events are left out. For more, raise --limit.\n"),
        ("--after 0", 1, 100, "More events follow. Go on with --after 100.\n"),
        ("--after 25", 26, 125, ""),
    ]:
        wire = cli("log", "--json", *options.split()).json
        assert [each["seq"] for each in wire["events"]] == list(range(first, last + 1))
        assert (wire.get("cut", False), cli("log", *options.split()).err) == (bool(said), said)
    assert (
        len(told.events(since=timedelta(hours=12))) == len([*told.follow(since=timedelta(hours=12), timeout=0)]) == 125
    )


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    ("limit", "first", "said"), [("4", 2, "Earlier events are left out. For more, raise --limit.\n"), ("5", 1, "")]
)
def test_a_follower_says_when_its_first_page_is_cut(told, limit, first, said):
    with following("--json", "--limit", limit) as process:
        assert json.loads(process.stdout.readline())["seq"] == first
        process.send_signal(signal.SIGINT)
        assert process.stderr.read() == said
