"""Named, timed and per-repository holds."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from wipgate.adapters import Gate, MustWait

from support import NOW, limits
from support.remedies import unaddressed

HOUR = timedelta(hours=1)


@pytest.fixture(autouse=True)
def _admitted(gate):
    gate.configure(limits())
    gate.admit("api", repository="acme/api")
    gate.admit("web", repository="acme/web")


@pytest.mark.parametrize("scope", [[], ["api"], ["--repo", "Acme/API"]], ids=["all", "task", "repository"])
def test_a_script_cannot_lift_an_operators_hold(cli, gate, scope):
    cli("hold", *scope, "--reason", "Legal.")
    cli("hold", *scope, "--reason", "Deploying.", "--name", "deploy")
    assert bool(gate.explain("web")) == bool(scope)

    lifted, still = cli("resume", *scope, "--name", "deploy").out.splitlines()
    assert lifted.endswith(": lifted the hold (Deploying.; named deploy)")
    assert unaddressed(still).endswith(f"(Legal.); lift it with: {' '.join(['wipgate resume', *scope]).lower()}")
    assert gate.start("api").reason == "operator_hold"
    assert "there is no hold named deploy" in cli("resume", *scope, "--name", "deploy").out

    assert cli("resume", *scope).out.endswith(": lifted the hold (Legal.)\n")
    assert cli("resume", *scope, "--json").json["lifted"] is False
    assert gate.start("api")


def test_a_repositorys_hold_stops_a_new_task_and_a_launch_there(gate):
    reserved = gate.start("api").dispatch
    gate.hold(repository="acme/api", reason="Deploying.")
    gate.resume()
    gate.resume("api")
    assert gate.start("new", repository="acme/api").reason == "operator_hold"
    with pytest.raises(MustWait) as wait:
        gate.launch(reserved)
    assert wait.value.code == "operator_hold"
    assert gate.start("web")


@pytest.mark.parametrize("scope", [{}, {"task": "api"}, {"repository": "acme/api"}], ids=str)
def test_a_timed_hold_ends_by_itself_in_every_view(store, clock, scope):
    with Gate.open(store, clock=clock) as gate:
        gate.hold(**scope, reason="Lunch.", until=HOUR)
        clock.advance(seconds=3599)
        assert (gate.show("api").reason, gate.show("api").retry_at) == ("operator_hold", NOW + HOUR)
        assert [each.until for each in gate.status().tasks.holds] == [NOW + HOUR]
        clock.advance(seconds=1)
        assert (gate.show("api").reason, gate.status().tasks.holds, gate.holds("api")) == (None, (), ())
        assert gate.start("api")


def test_a_waiter_wakes_when_a_hold_ends_with_no_write(gate, monkeypatch):
    # Else its next routine look would hide a missed wake.
    monkeypatch.setattr("wipgate.adapters._store.waiting.LOOK_AGAIN_SECONDS", 3600)
    gate.hold(repository="acme/api", reason="Brief.", until=timedelta(seconds=0.4))
    with ThreadPoolExecutor(1) as pool:
        started = pool.submit(gate.start, "api", timeout=60)
        assert started.result(timeout=30)


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--for", "5"], "such as 90s, 30m, 2h or 7d"),
        (["--for", "0s"], "must lie in the future"),
        (["--for", "9999d"], "3,650 days"),
        (["--until", "2001-01-01T00:00:00Z"], "must lie in the future"),
        (["--until", "2030-01-01T00:00:00"], "offset"),
        (["--for", "1h", "--until", "2030-01-01T00:00:00Z"], "either --for or --until"),
        (["api", "--repo", "acme/api"], "at most one"),
        (["--repo", "acme"], "acme"),
        (["--name", ""], "name"),
        (["typo"], "not known"),
    ],
)
def test_a_bad_hold_is_refused_and_holds_nothing(cli, gate, arguments, words):
    ran = cli("hold", "--reason", "Why.", *arguments)
    assert (ran.status, words in ran.err, gate.status().tasks.holds) == (2, True, ()), ran.err


@pytest.mark.sqlite_only
def test_explain_lifts_each_hold_by_its_scope_and_name(cli, gate):
    gate.hold("api", reason="Mine.", name="ann")
    gate.hold(repository="acme/api", reason="Deploying.", until=HOUR)
    gate.hold(repository="acme/web", reason="Elsewhere.")
    (way,) = cli("explain", "api", "--json").json["ways_out"]
    assert [[*map(unaddressed, step["commands"])] for step in way["steps"]] == [
        ["wipgate resume api --name ann"],
        ["wipgate resume --repo acme/api"],
    ]
