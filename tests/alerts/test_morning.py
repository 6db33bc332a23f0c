"""`status --since`."""

from datetime import timedelta

import pytest
from controls import test_landing as landing

from wipgate.policy import to_wire


@pytest.fixture
def night(gate, clock):
    clock.advance(hours=-20)
    (desk := landing.Desk(gate, clock)).configure()
    for number, name in enumerate(["old", "merged", "dropped", "open"], 4):
        desk.open(name, number)
        if name != "dropped":
            gate.spend(gate.show(name).jobs[0].dispatch, cost="1.25")
    desk.read(open=landing.GREEN)
    gate.close_task("old", outcome="merged")
    gate.hold(repository="acme/web", reason="Deploying.")
    clock.advance(hours=10)
    gate.resume(repository="acme/web")
    gate.close_task("merged", outcome="merged")
    gate.close_task("dropped", outcome="abandoned")
    gate.quota("default", remaining=0, until=timedelta(hours=2))
    clock.advance(hours=10)


@pytest.mark.usefixtures("night")
def test_it_tells_the_night_by_name(gate, clock, cli):
    lines = cli("status", "--since", "12h").out.partition("\nSince ")[2].splitlines()[1:]
    assert lines[:7] == [
        "Merged: 1",
        "  merged (acme/api): cost 1.25, pull request 5",
        "Abandoned: 1",
        "  dropped (acme/api): cost unknown, pull request 6",
        "Awaiting you: 1",
        f"  open (acme/api): it awaits a review, cost 1.25, {landing.URL}",
        "Pauses: 2",
    ]
    assert [line.partition(" for ")[2] for line in lines[7:]] == [
        "10h 00m: a hold on acme/web (Deploying.)",
        "2h 00m: default had no quota",
    ]
    since = clock.now - timedelta(days=1)
    recap = gate.status(since=since).recap
    assert [each.task for each in recap.merged] == ["old", "merged"]
    assert cli("status", "--json", "--since", since.astimezone().isoformat()).json["recap"] == to_wire(recap)
    assert cli("status", "--json").json["recap"] is None
    assert cli("status", "--since", "12h", "--html", "-").status == 2
