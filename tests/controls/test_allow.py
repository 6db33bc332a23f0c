"""Capacity exceptions that are in no file."""

import shlex
from datetime import timedelta

import pytest

from wipgate.adapters import Gate

from support import NOW, limits

HOUR = timedelta(hours=1)


@pytest.fixture(autouse=True)
def _full(gate):
    gate.configure(limits(1, 1))
    gate.start("first", repository="acme/api")
    gate.admit("hotfix", repository="acme/api")


def statuses(cli):
    (item,) = cli("ready", "--task", "hotfix", "--json").json["items"]
    return cli("capacity", "hotfix").status, cli("explain", "hotfix").status, item["dispatchable"] is not False


def test_every_view_lets_that_task_pass_until_it_is_revoked(cli, gate):
    assert statuses(cli) == (75, 75, False)
    assert cli("allow", "hotfix", "--for", "2h", "--reason", "Outage.").status == 0
    gate.configure(limits(1, 1, repositories={"*": (1, 1)}))
    assert statuses(cli) == (0, 0, True)
    assert gate.capacity("hotfix").reason == "explicit_capacity_exception"
    assert not gate.start("other", repository="acme/api")

    assert cli("allow", "hotfix", "--revoke").out == "hotfix: its capacity exception is revoked\n"
    assert statuses(cli) == (75, 75, False)
    assert cli("allow", "hotfix", "--revoke").out == "hotfix: allow gave it no capacity exception\n"


def test_a_task_that_is_not_known_yet_may_start_but_not_past_a_hold(gate):
    gate.allow("new", until=HOUR, reason="Outage.")
    assert gate.capacity("new", repository="acme/api")
    assert gate.explain("new", repository="acme/api")
    gate.hold(reason="Freeze.")
    assert gate.start("new", repository="acme/api").reason == "operator_hold"
    gate.resume()
    with gate.dispatch("new"):
        assert gate.status().tasks.global_.counts.in_flight == 2


def test_it_expires_and_status_lists_both_kinds(store, clock, cli):
    declared = {"task": "planned", "until": "2099-01-01T00:00:00+00:00", "reason": "Audit."}
    with Gate.open(store, clock=clock) as gate:
        gate.configure(limits(1, 1, exceptions=[declared]))
        gate.allow("hotfix", until=HOUR, reason="Outage.")
        clock.advance(hours=1)
        assert gate.start("hotfix").reason == "global_in_flight_limit"
    rows = [line.split() for line in cli("status", "--now", (NOW + HOUR).isoformat()).out.splitlines()]
    assert ["planned", declared["until"], "configuration", "Audit."] in rows
    assert ["hotfix", "2027-01-05T13:00:00+00:00", "(expired)", "allow", "Outage."] in rows


@pytest.mark.sqlite_only
def test_explain_offers_it(cli, gate):
    line = cli("explain", "hotfix").out.split("with no edit of a file: wipgate ")[1]
    assert cli(*shlex.split(line)).status == 0
    assert gate.start("hotfix")


@pytest.mark.sqlite_only
@pytest.mark.parametrize("arguments", [[], ["--for", "1h"], ["--reason", "Why."], ["--revoke", "--for", "1h"]])
def test_it_needs_an_end_and_a_reason(cli, gate, arguments):
    assert (cli("allow", "hotfix", *arguments).status, gate.status().tasks.exceptions) == (2, ())
