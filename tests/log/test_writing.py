"""What is written to the log, and by whom."""

import getpass
import random
from contextlib import closing, suppress
from datetime import timedelta

import pytest

from wipgate.adapters import Gate, InputError, MustWait, NothingToStart, Pools
from wipgate.adapters._store import events, tasks
from wipgate.adapters._store.location import open_store
from wipgate.adapters._system.host import host_name

from support import WIPGATE, limits, run
from support.retelling import recorded, retold

API = "acme/api"
CONFIG = limits(2, 2, worker_kinds=[{"name": "quick"}])


def everything(gate):
    return list(gate.events(after=0, limit=100_000))


def test_the_log_follows_the_records_through_any_calls(store, clock, tmp_path):
    (report := tmp_path / "report.md").write_text("Done.")
    chance, names = random.Random(13), ["a", "b", "c"]
    with Gate.open(store, clock=clock) as gate, closing(open_store(store, None)) as opened:

        def stored():
            with opened.read() as transaction:
                return {name: task for name in names if (task := tasks.find(transaction, name))}

        def job(name):
            jobs = before[name].dispatches
            return jobs[-1].id if jobs else None

        calls = [
            lambda name: gate.admit(name, repository=API, profile="bounded", again=True),
            *[lambda name: gate.start(name, repository=API)] * 3,
            *[lambda name: gate.launch(job(name), worker=chance.choice([None, "agent-7"]))] * 2,
            lambda name: gate.settle(job(name), chance.choice(["applied", "not_sent", "sent_but_not_started"])),
            *[lambda name: gate.report(job(name), report, verdict=chance.choice(["pass", "pass", "blocking"]))] * 2,
            lambda name: gate.give_up(job(name)),
            lambda name: gate.hold(name, reason="Wait.", name="ci", until=timedelta(seconds=20)),
            *[lambda name: gate.resume(name, name="ci")] * 2,
            lambda name: gate.escalate(name, code="stuck"),
            *[gate.retry] * 2,
            lambda name: gate.close_task(name, outcome=chance.choice(["merged", "abandoned"])),
        ]
        gate.configure(CONFIG)
        for name in names:
            gate.admit(name, repository=API, profile="bounded")
        log, before = everything(gate), stored()
        after = log[-1].seq
        for _ in range(200):
            clock.advance(seconds=1)
            with suppress(InputError, MustWait, NothingToStart):
                chance.choice(calls)(chance.choice(names))
            page, now = gate.events(after=after), stored()
            changed = {
                name for name, task in now.items() if recorded(task, clock.now) != recorded(before[name], clock.now)
            }
            assert changed <= {event.task for event in page} <= {n for n in now if now[n] != before.get(n)}
            assert {event.at for event in page} <= {clock.now}
            log, after, before = [*log, *page], page.next_after, now
            for name, task in now.items():
                assert retold([each for each in log if each.task == name], clock.now) == recorded(task, clock.now)
        assert {"launched", "job_ended", "moved", "resumed", "retried", "reopened"} <= {each.kind for each in log}
        assert gate.check()


def test_waits_reads_and_repeats_write_none(store, clock):
    with Gate.open(store, clock=clock) as gate, Pools.open(store) as pools:
        gate.configure(CONFIG)
        dispatch = gate.start("a", repository=API).dispatch
        until = clock.now + timedelta(hours=1)
        repeats = [
            lambda: gate.configure(CONFIG),
            lambda: gate.settle(dispatch, "applied"),
            lambda: gate.start("b", repository=API),
            lambda: gate.register("later"),
            # It must wait, but the first such call admits the task.
            lambda: gate.start("c", repository=API),
            lambda: gate.admit("c"),
            lambda: gate.hold("a", reason="Wait."),
            lambda: gate.hold(reason="Wait.", repository="acme/web", until=until),
            lambda: gate.allow("urgent", until=until, reason="Outage."),
            lambda: gate.escalate("b", code="stuck"),
            lambda: gate.close_task("later", outcome="abandoned"),
        ]
        for call in repeats:
            call()
        before = everything(gate)
        clock.advance(minutes=1)
        for call in repeats:
            call()
        assert not gate.start("c")
        assert not gate.start("c", timeout=0.01)
        gate.resume("c"), gate.resume(), gate.revoke("c"), gate.configure(limits(), allow_removal=True, dry_run=True)
        gate.capacity("c"), gate.explain("c"), gate.ready(), gate.status(), gate.show("a"), gate.check()
        with gate.supervise(), pools.slot("ci", repository=API):
            pass
        assert everything(gate) == before


def test_the_controls_are_events(gate):
    gate.configure(CONFIG)
    gate.admit("a", repository=API)
    gate.configure(limits(3, 2, worker_kinds=[{"name": "quick"}]))
    gate.hold(reason="Deploy.", repository=API, name="ci")
    gate.resume(repository=API, name="ci")
    gate.hold(reason="Freeze.")
    gate.allow("a", until=timedelta(hours=1), reason="Outage.")
    gate.revoke("a")
    gate.allow("unknown", until=timedelta(hours=1), reason="Soon.")
    gate.quota("quick", remaining=4)
    configured, *rest, quota = gate.events(after=2)
    assert configured.detail["revision"] == 2
    assert [(each["before"], each["after"]) for each in configured.detail["changes"]] == [(2, 3)]
    assert [(each.kind, each.task, each.repository, each.detail["reason"]) for each in rest] == [
        ("held", None, API, "Deploy."),
        ("resumed", None, API, "Deploy."),
        ("held", None, None, "Freeze."),
        ("allowed", "a", API, "Outage."),
        ("revoked", "a", API, "Outage."),
        ("allowed", "unknown", None, "Soon."),
    ]
    assert (quota.kind, quota.detail) == ("quota", {"kind": "quick", "remaining": 4})


def test_the_cancel_of_a_run_is_one_event(gate, store):
    with Pools.open(store) as pools:
        with pools.slot("ci", repository=API) as slot:
            pools.cancel(slot.id)
            pools.cancel(slot.id)
        pools.cancel(slot.id)
    (event,) = gate.events()
    assert (event.kind, event.repository, event.detail) == ("cancelled", API, {"run": slot.id, "pool": "ci"})


def test_a_change_whose_event_fails_is_not_made(gate, monkeypatch):
    gate.configure(CONFIG)
    monkeypatch.setattr(events, "row_of", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        gate.start("a", repository=API)
    assert (gate.check().tasks, len(gate.events())) == (0, 1)


def test_the_actor_is_the_given_one_or_else_the_job_executor_or_user(folder, monkeypatch):
    def actor(**options):
        with Gate.open(folder, **options) as gate:
            gate.hold(reason=f"After {gate.events().next_after}.")
            return gate.events().events[-1].actor

    with Gate.open(folder) as gate:
        gate.configure(CONFIG)
        assert actor() == f"{getpass.getuser()}@{host_name()}"
        with gate.supervise("night"):
            gate.resume()
        assert gate.events().events[-1].actor == f"executor night@{host_name()}"
        assert run(WIPGATE, "start", "a", "--repo", API, "--", WIPGATE, "hold", "a", "--reason", "Ask.").status == 0
        (held,) = (each for each in gate.events("a") if each.kind == "held")
        assert held.actor == f"job {gate.show('a').jobs[0].dispatch}@{host_name()}"
    monkeypatch.setenv("WIPGATE_ACTOR", "deploy script")
    assert (actor(), actor(actor="night shift")) == ("deploy script", "night shift")


@pytest.mark.parametrize("actor", ["two\nlines", "x" * 5000, "\udcff"], ids=["lines", "long", "not UTF-8"])
def test_a_bad_actor_is_refused_and_changes_nothing(folder, monkeypatch, actor):
    with Gate.open(folder) as gate:
        gate.configure(CONFIG)
        with pytest.raises(InputError, match="actor"):
            Gate.open(folder, actor=actor)
        monkeypatch.setenv("WIPGATE_ACTOR", actor)
        with pytest.raises(InputError, match="actor"):
            gate.start("a", repository=API)
        assert (gate.check().tasks, len(gate.events())) == (0, 1)
