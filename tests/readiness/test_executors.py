"""Executors as real processes, and Herdr as a stand-in executable."""

import os
import queue
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from attrs import evolve

from wipgate.adapters import InputError
from wipgate.adapters._gate import supervision
from wipgate.adapters._probes import executors as controller
from wipgate.adapters._store import notes
from wipgate.policy._readiness.executor import ExecutorRecord

from support import WIPGATE, run
from support.factory import verdict
from support.pools import gone, until


@pytest.fixture(autouse=True)
def _task_with_quota(factory):
    factory.admit()
    factory.quota(quick=5)


def state(factory, **request):
    item = factory.item(**request)
    assert item.reason in ("executor_health_unverified", "native_foreman_unverified", "preparation_ready")
    return item.executor or "live"


def record(transaction):
    return notes.Notes(transaction).all(ExecutorRecord)["default"]


def rewrite_process(gate, **changes):
    with gate._store.write() as transaction:
        known = record(transaction)
        notes.put(transaction, "default", evolve(known, process=evolve(known.process, **changes)))


def refusal(call, *arguments):
    with pytest.raises(InputError) as caught:
        call(*arguments)
    return caught.value.code


def test_an_executor_is_missing_then_live_then_stopped(factory, gate):
    assert state(factory) == "missing"
    with gate.supervise():
        assert factory.item().dispatchable is True
    assert state(factory) == "stopped"


def test_a_suspended_or_killed_executor_is_not_live_and_a_restart_keeps_its_binding(factory):
    process = factory.executor()
    process.send_signal(signal.SIGSTOP)
    os.waitpid(process.pid, os.WUNTRACED)
    assert state(factory) == "stopped"
    assert refusal(factory.supervise) == "executor_running"
    process.send_signal(signal.SIGCONT)
    os.waitpid(process.pid, os.WCONTINUED)
    assert state(factory) == "live"
    process.kill()
    until(lambda: gone(process.pid))
    assert state(factory) == "process_lost"
    process.wait()
    assert state(factory) == "process_lost"
    factory.supervise()
    assert factory.item().dispatchable is True


def test_another_process_with_the_executors_id_is_not_the_executor(factory, gate):
    factory.executor()
    rewrite_process(gate, pid=os.getpid())
    assert state(factory) == "process_lost"
    assert not gate.ready().native_foreman.verified


def test_a_process_of_another_host_is_unproved(factory, gate):
    factory.supervise()
    rewrite_process(gate, space="elsewhere")
    assert state(factory) == "lease_owner_unproved"


def test_an_executor_without_its_lease_is_not_live(factory, folder):
    factory.supervise()
    (lease,) = (folder / "leases").iterdir()
    lease.unlink()
    assert state(factory) == "lease_free"


def test_a_silent_executor_is_unresponsive(factory):
    factory.supervise()
    assert state(factory, now=datetime.now(UTC) + timedelta(seconds=121)) == "unresponsive"


def test_an_executor_beats(factory, gate, monkeypatch):
    def last_beat():
        with gate._store.read() as transaction:
            return record(transaction).beat_at

    monkeypatch.setattr(supervision, "BEAT_SECONDS", 0.01)
    factory.supervise()
    first = last_beat()
    while last_beat() == first:
        os.sched_yield()
    assert state(factory) == "live"


def test_the_beat_leaves_signals_to_the_main_thread(factory, monkeypatch):
    masks = queue.SimpleQueue()
    monkeypatch.setattr(supervision, "BEAT_SECONDS", 0.01)
    monkeypatch.setattr(
        supervision, "_update", lambda *_, **__: masks.put(signal.pthread_sigmask(signal.SIG_BLOCK, ()))
    )
    factory.supervise()
    assert {signal.SIGINT, signal.SIGTERM} <= masks.get()


def test_a_second_executor_of_a_name_is_refused_and_leaves_the_first_live(factory, cli, tmp_path):
    factory.supervise()
    second = cli("supervise", "--", "touch", tmp_path / "ran")
    assert (second.status, (tmp_path / "ran").exists()) == (2, False)
    assert f"process {os.getpid()}" in second.err
    assert cli("supervise", "--name", "other", "--", "sh", "-c", "exit 7").status == 7
    assert state(factory) == "live"


@pytest.mark.long
def test_a_thousand_probes_never_make_the_owner_fail_to_take_its_lease(factory, gate):
    done, states = threading.Event(), []

    def probe():
        while not done.is_set():
            states.append(state(factory))

    with ThreadPoolExecutor() as threads:
        probers = [threads.submit(probe) for _ in range(2)]
        try:
            while len(states) < 1000 and not any(prober.done() for prober in probers):
                with gate.supervise():
                    assert state(factory) == "live"
        finally:
            done.set()
    assert [prober.exception() for prober in probers] == [None, None]
    assert {"live", "stopped"} <= set(states)


def test_a_supervised_commands_descendant_is_the_executor():
    page = run(WIPGATE, "supervise", "--", "sh", "-c", '"$0" workflow-readiness; exit', WIPGATE).json
    assert (page["native_foreman"]["verified"], page["items"][0]["reason"]) == (True, "preparation_ready")


def test_a_caller_outside_a_live_executor_is_refused_until_that_has_ended(factory, gate, cli):
    process = factory.executor()
    assert verdict(factory.item()) == ("native_foreman_unverified", True, None)
    assert "refuses\n\nIt belongs to another executor." in cli("ready").out
    assert refusal(gate.start, "t") == "wrong_caller"
    process.communicate()
    assert gate.start("t")


def test_one_executor_cannot_start_the_task_of_another(factory, gate):
    with gate.supervise("night"):
        factory.admit("nightly")
    factory.supervise("day")
    assert refusal(gate.start, "nightly") == "wrong_caller"
    factory.admit("nightly", again=True, executor="day")
    assert gate.start("nightly")


@pytest.mark.parametrize("half", [{}, {"HERDR_ENV": "1"}, {"HERDR_PANE_ID": "p-1"}], ids=str)
@pytest.mark.sqlite_only
def test_without_a_native_context_no_controller_is_run(gate, herdr, monkeypatch, half):
    for name, value in half.items():
        monkeypatch.setenv(name, value)
    assert gate.ready().native_foreman.reason == "native_context_unavailable"
    assert gate.start("t")
    assert not herdr.asked.exists()


def test_herdr_proves_the_bound_session_and_no_other(factory, gate, herdr):
    herdr.enter_pane()
    factory.supervise()
    assert factory.item().dispatchable is True
    herdr.hosts("second")
    assert factory.item().reason == "native_foreman_unverified"
    assert refusal(gate.start, "t") == "wrong_caller"


@pytest.mark.parametrize(
    "body",
    [
        "exec sleep 600",
        "exec yes",
        "exit 1",
        r"printf '\377\376\375'",
        "echo '[]'",
        """echo '{"result": {"pane": "p-1"}}'""",
        """echo '{"result": {"pane": {"pane_id": "p-1", "agent_session": {"value": 1}}}}'""",
        "yes '[' | head -n 100000",
    ],
)
@pytest.mark.sqlite_only
def test_a_hung_or_babbling_controller_proves_nothing_and_the_page_still_comes(factory, gate, herdr, monkeypatch, body):
    herdr.enter_pane()
    factory.supervise()
    herdr.runs(body)
    monkeypatch.setattr(controller, "HERDR_SECONDS_MAX", 0.15)
    page = gate.ready()
    assert verdict(page.items[0]) == ("native_foreman_unverified", True, None)
    assert page.native_foreman.reason == "controller_unreadable"
    assert refusal(factory.supervise, "other") == "controller_unreadable"


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("""echo '{"result": {"pane": {"pane_id": "p-2"}}}'""", "calls the pane 'p-1' 'p-2' now"),
        ("""echo '{"error": {"code": "pane_not_found"}}' >&2; exit 1""", "knows no pane 'p-1'"),
    ],
    ids=["alias", "unknown"],
)
@pytest.mark.sqlite_only
def test_a_moved_pane_proves_nothing_and_is_named_with_the_way_out(factory, cli, herdr, body, cause):
    herdr.enter_pane()
    factory.supervise()
    herdr.runs(body)
    ran = cli("ready", "--json")
    assert ran.json["native_foreman"]["reason"] == "controller_unreadable"
    assert cause in ran.err
    assert "Set HERDR_PANE_ID" in ran.err
    error = cli("supervise", "--name", "other", "--json", "--", "true").json["error"]
    assert (error["code"], "HERDR_PANE_ID" in error["message"]) == ("controller_unreadable", True)
