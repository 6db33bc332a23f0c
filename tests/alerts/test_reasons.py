"""For every reason that makes a task stuck: exactly one alert, in plain words, with a command that moves the task."""

import json
import re
from contextlib import ExitStack, closing
from datetime import UTC, datetime, timedelta

import pytest
from attrs import evolve
from controls import test_landing as landing
from controls.test_next import MOVED, TOLD, situation, words_of

from wipgate.adapters._gate.running.attending import Attendant
from wipgate.adapters._messages.reasons import ESCALATIONS
from wipgate.adapters.testing import Clock
from wipgate.policy._readiness import ROWS
from wipgate.policy._readiness.rows import never
from wipgate.policy._tasks import Delivery, FromIssue, attend

from support import ROOT, limits
from support.factory import Factory, script

pytestmark = pytest.mark.sqlite_only

OF_NEXT = {name: (each, reason) for name, (each, (state, reason), _) in (MOVED | TOLD).items() if state == "stuck"}
OTHERS, OF_REQUESTS = {}, {}
ISSUE = "https://forge.example/acme/api/issues/1"
RED, GREEN = evolve(landing.GREEN, checks=landing.FAILED), landing.GREEN


class Ticking(Clock):
    def __call__(self):
        self.advance(seconds=0.001)
        return self.now


@pytest.fixture
def clock():
    return Ticking(datetime.now(UTC) - timedelta(seconds=1))


def other(scenario):
    """It is named for its reason, and gets the workshop and the clock."""
    return OTHERS.setdefault(scenario.__name__, scenario)


def attended(shop, clock, stack, deadline=None, **changes):
    """Its wrapper is on another host."""
    shop.admit()
    shop.gate.start("t")
    attendant = stack.enter_context(closing(Attendant(shop.gate._store, queued=True, close_on=None)))
    ours = attendant.attend()
    theirs = evolve(ours, wrapper=evolve(ours.wrapper, space="elsewhere"), **changes)
    landing.Desk(shop.gate, clock).change(lambda task, _: attend(task, theirs, deadline, Delivery.APPLIED))
    return attendant


@other
def worker_lost(shop, clock, stack):
    attended(shop, clock, stack).close()
    assert shop.gate.alert().logged == 0, "a work on its host may yet clear up"
    clock.advance(seconds=60)


@other
def worker_silent(shop, clock, stack):
    attended(shop, clock, stack, minded_since=clock.now - timedelta(hours=1))


@other
def worker_overdue(shop, clock, _):
    clock.advance(seconds=-100)
    shop.admit()
    shop.gate.next(max_seconds=60)
    clock.advance(seconds=100)


def sync(shop):
    assert shop.gate.sync(str(shop.forge[1]), forge="git", workspace_root=shop.folder / "root")


@other
def nothing_to_land(shop, clock, _):
    clock.advance(hours=-1)
    shop.admit(branch="fix")
    with shop.gate.job():
        pass
    clock.advance(hours=1)
    sync(shop)


@other
def branch_deleted(shop, *_):
    shop.admit(branch="fix")
    with shop.gate.dispatch("t"):
        shop.remote.commit(new_branch="fix")
    sync(shop)
    shop.remote.delete("fix")
    sync(shop)


@other
def publish_refused(shop, *_):
    script(shop.remote.folder / "hooks" / "pre-receive", "echo The branch is protected. >&2; exit 1")
    shop.admit()
    shop.next("touch a", status=1)


@other
def publish_pending(shop, clock, _):
    shop.admit()
    shop.next(f"touch a; mv {shop.remote.folder} {shop.folder}/away; touch {shop.remote.folder}")
    clock.advance(hours=3)


@other
def brief_changed(shop, clock, _):
    shop.admit()
    shop.next("touch a")
    about = {"number": 1, "url": ISSUE, "label": "agent", "labelling": "1", "text": "", "noted_at": clock.now}
    landing.Desk(shop.gate, clock).change(
        lambda task, _: evolve(task, issue=FromIssue(**about, outdated=task.dispatches[0].id))
    )


def of_request(reason, cause=lambda _: landing.FRESH, settings=None, **read):
    def scenario(shop, clock, _):
        shop.gate.configure(limits(), allow_removal=True)
        clock.advance(hours=-3)
        (desk := landing.Desk(shop.gate, clock)).configure(**settings or {"checks": ["test"]})
        desk.open()
        desk.read(cause(desk), **read)
        clock.advance(hours=2, minutes=1)

    OTHERS[reason] = OF_REQUESTS[reason] = scenario


of_request("conflict", lambda _: evolve(landing.BEHIND, conflicts=("a.py",)), t=evolve(GREEN, conflict=True))
of_request("changes_requested", t=evolve(GREEN, reviews=(landing.OBJECTION,)))
of_request("checks_failed", t=RED)
of_request("base_failing", t=RED, base=landing.FAILED)
of_request("unknown", t=evolve(GREEN, checks=None, problem="The token may not."))
of_request("checks_pending", t=evolve(GREEN, checks=landing.RUNNING))
of_request("merge_refused", landing.refuse_it, landing.MERGING, t=GREEN)
of_request("base_moving", landing.outrun_it, landing.MERGING, t=GREEN)


def the_one_alert(gate, clock, hook, reason):
    """Gives its text and its commands."""
    for _ in range(3):
        assert gate.alert(notify=hook.address, flush=True).problems == {}
        clock.advance(minutes=1)
    assert [each.detail["reason"] for each in gate.events("t") if each.kind == "stuck"] == [reason]
    (text,) = (part for body in hook.bodies for part in body.split("\n\n") if part.startswith("t needs you: "))
    assert not [code for code in (*ROWS, *ESCALATIONS) if "_" in code and code in text]
    return text, [line for line in text.splitlines() if line.startswith("wipgate ")]


def paste(cli, line):
    ran = cli(*words_of(line))
    assert ran.status == 0, (line, ran.err)


@pytest.mark.parametrize("name", OF_NEXT)
def test_a_reason_of_the_checks(store, tmp_path, gate, clock, hook, cli, name):
    scenario, reason = OF_NEXT[name]
    with Factory(gate, store, tmp_path) as factory:
        scenario(factory, "t")
        if ROWS[reason].probed:
            # Only the queue looks at files.
            assert not gate.next()
        text, commands = the_one_alert(gate, clock, hook, reason)
        if commands == ["wipgate configure FILE"]:
            (budget,) = re.findall(r"in place of task_budgets\[0\]: (.*):", text)
            (file := tmp_path / "raised.json").write_text(json.dumps({"task_budgets": [json.loads(budget)]}))
            commands = [commands[0].replace("FILE", str(file))]
        for line in commands[: len(gate.show("t").next) or 1]:
            paste(cli, line)
        assert situation(gate, "t")[0] != "stuck"


@pytest.mark.parametrize("reason", OTHERS)
def test_a_reason_of_a_job_or_a_request(shop, gate, clock, hook, cli, reason):
    with ExitStack() as stack:
        OTHERS[reason](shop, clock, stack)
        text, commands = the_one_alert(gate, clock, hook, reason)
        assert (landing.URL in text, ISSUE in text) == (reason in OF_REQUESTS, reason == "brief_changed")
        paste(cli, commands[0])
    assert situation(gate, "t")[1] != reason
    if reason in OF_REQUESTS:
        assert gate.show("t").state != "abandoned"
        assert [each.kind for each in gate.events("t")].count("retried") == 1


def test_a_damaged_configuration_is_mended_by_no_command_and_the_alert_leads_to_the_check(
    store, tmp_path, gate, clock, hook
):
    with Factory(gate, store, tmp_path) as factory:
        factory.admit()
        factory.sql("UPDATE revisions SET document = ?", "{")
        assert the_one_alert(gate, clock, hook, "configuration_unreadable")[1] == ["wipgate check"]


def test_no_reason_is_forgotten():
    needing = {reason for reason, row in ROWS.items() if row.needs_person is not never}
    assert needing - {reason for _, reason in OF_NEXT.values()} - OTHERS.keys() == {"configuration_unreadable"}


def test_each_code_of_an_escalation_has_its_words():
    table = (ROOT / "docs" / "queue.md").read_text().partition("### Escalations")[2].partition("\n## ")[0]
    assert set(re.findall(r"(?m)^\| `(\w+)` \|", table)) == ESCALATIONS.keys()
