"""A short run of the simulation. `nox -s simulation` makes a long one."""

from datetime import timedelta

import pytest

from wipgate.policy._alerts import Outlet, Remembered, watched
from wipgate.policy._capacity import counted
from wipgate.policy._landing import Merge
from wipgate.policy._landing.recording import knowing
from wipgate.policy._landing.reviews import judge_reviews
from wipgate.policy._queue.attempts import escalated

from simulation.__main__ import main
from simulation.episode import play as day
from simulation.landing.episode import play as landing
from simulation.night.episode import play as night
from simulation.world import Broken, World


def succeed_and_escalate(books, task, job, verdict):
    job.outcome, job.ended, job.verdict = "succeeded", books.clock(), verdict
    task.setbacks.pop((job.role, job.round), None)
    task.end_job(job)
    task.escalate()


def played(play, seed, folder, location=None, **options):
    folder.mkdir()
    play(world := World(seed, folder), location or folder / "store", **options)
    return world


def test_a_factory_with_faults_breaks_no_invariant_and_drains(capsys):
    status = main(["--steps", "3200"])
    printed = capsys.readouterr().out

    assert status == 0, printed
    met = {line.split(maxsplit=1)[1] for line in printed.splitlines() if line.startswith(" ")}
    assert met >= {
        "crash of foreman",
        "lease dropped by a holder",
        "lost answer",
        "repeated call",
        "clock jumps back",
        "global_in_flight_limit",
        "global_pool_limit",
        "started work went on at a limit",
        "receipt applied",
        "crash of a wrapper",
        "job of a dead wrapper ended",
        "trial of a breaker",
        "outage",
        "budget_exhausted",
        "merged by sync",
        "crash between an effect and its record",
        "base_merged",
        "merged by wipgate",
    }


@pytest.mark.parametrize(
    ("play", "steps"), [(day, {"start", "arrive"}), (night, {"take", "finish"}), (landing, {"requested"})]
)
def test_so_does_one_on_postgresql(postgres, tmp_path, play, steps):
    world = played(play, 1, tmp_path / "world", postgres.new_store(grace_seconds=1), steps=100)
    assert steps <= {kind for _, kind in world.tally}


def test_a_reviewer_keeps_its_place_though_the_tester_beside_it_may_close_the_task(tmp_path):
    assert played(night, 2003, tmp_path / "world").steps > 400


@pytest.mark.parametrize("play", [day, night, landing])
def test_a_seed_replays(tmp_path, play):
    tallies = [played(play, seed, tmp_path / str(number), steps=40).tally for number, seed in enumerate([3, 3, 4])]
    assert tallies[0] == tallies[1] != tallies[2]


@pytest.mark.long
@pytest.mark.parametrize(
    ("name", "fault", "words"),
    [
        ("policy._readiness.facts._shortages", lambda *_: {}, "went out despite a budget"),
        ("policy._readiness.facts.is_paused", lambda *_: False, "went out despite a (pause|trial)"),
        ("adapters._store.queue.Reader.behind", lambda *_: iter(()), "a work has room|never tried"),
        ("adapters._store.events.news_of", lambda *_: [], "the log and the record"),
        ("policy._queue.choice._is_in_doubt", lambda *_: False, "went again before a task that was never tried"),
        ("policy._readiness.state.STUCK", (), "nothing is stuck"),
    ],
)
def test_a_fault_of_the_night_is_caught(monkeypatch, tmp_path, name, fault, words):
    monkeypatch.setattr(f"wipgate.{name}", fault)
    with pytest.raises(Broken, match=words):
        [played(night, seed, tmp_path / str(seed)) for seed in range(1, 20, 2)]


@pytest.mark.long
@pytest.mark.parametrize(
    ("faults", "words"),
    [
        ({"policy._queue.recording.blame": lambda task, *_: task, "_blame": lambda *_: None}, "fails without bound"),
        ({"policy._queue.attempts.FREE_SECONDS_MAX": 1e12, "DAY": timedelta.max}, "runs without bound"),
        (
            {
                "policy._queue.endings._followed_up": lambda task, *rest: escalated(task, "planted", rest[-1]),
                "NightBooks._succeed": succeed_and_escalate,
            },
            "good tasks are escalated",
        ),
    ],
)
def test_a_wrong_rule_that_the_books_share_is_caught(monkeypatch, tmp_path, faults, words):
    for name, fault in faults.items():
        monkeypatch.setattr(f"wipgate.{name}" if name.startswith("policy") else f"simulation.night.books.{name}", fault)
    with pytest.raises(Broken, match=words):
        [played(night, seed, tmp_path / str(seed)) for seed in range(1, 20, 2)]


def merge_at_once(case, settings):
    return Merge(case.head, case.asking.comparison().base_head, settings.merge_method)


def claim_anyway(task, _, now):
    return knowing(task, claimed_at=now)


def forgetful(before, *rest, **options):
    return watched(Remembered(version=before.version), *rest, **options)


@pytest.mark.long
@pytest.mark.timeout(600)
@pytest.mark.parametrize(
    ("name", "fault", "words"),
    [
        ("adapters._forge.client.standing_request", lambda *_: None, "a second request"),
        ("adapters._gate.recovery._if_it_had_passed", lambda *_: None, "an agent runs again"),
        ("policy._landing.judging.judge_reviews", lambda it, *_: judge_reviews(it, (), ()), "answered twice"),
        (
            "policy._landing.judging.judge_reviews",
            lambda it, _, had: judge_reviews(it, ["outsider"], had),
            "words reach",
        ),
        ("policy._landing.rule.has_round_left", lambda *_: True, "passes max_rounds"),
        ("policy._landing.rule._merge", merge_at_once, "untested is merged"),
        ("policy._landing.judging._awaited_review", lambda *_: None, "(unapproved|opposed) is merged"),
        ("policy._landing.claims.CLAIM_SECONDS", 0, "a second request"),
        ("policy._landing.claim", claim_anyway, "posted twice|another merge came between"),
        ("policy._issues.rule._is_anew", lambda *_: True, "one label has admitted"),
        ("policy._issues.rule._Case._landed", lambda _: None, "abandoned, and nobody asked"),
        ("adapters._gate.alerts.watching.watched", forgetful, "logged twice"),
        ("adapters._gate.alerts.sending.after_failure", lambda *_: Outlet(10**6), "alerts are lost"),
        ("policy._readiness.state.STUCK", (), "nobody is asked"),
    ],
)
def test_a_fault_of_landing_is_caught(monkeypatch, tmp_path, name, fault, words):
    monkeypatch.setattr(f"wipgate.{name}", fault)
    with pytest.raises(Broken, match=words):
        [played(landing, seed, tmp_path / str(seed)) for seed in range(1, 40)]


def test_a_fault_is_caught_and_its_seed_replays_it(monkeypatch, capsys):
    monkeypatch.setattr("wipgate.adapters._store.counts.counted", lambda _, *names: counted((), *names))

    assert main(["--steps", "5000"]) == 1
    *_, broken, _, failed, command = capsys.readouterr().out.splitlines()
    assert main(command.partition(" -- ")[2].split()) == 1
    *_, broken_again, _, failed_again, _ = capsys.readouterr().out.splitlines()
    assert "Broken: the view said" in broken
    assert (broken_again, failed_again.partition(",")[0]) == (broken, failed.partition(",")[0])
