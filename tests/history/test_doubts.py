"""Histories that do not speak for today, in real git repositories."""

from datetime import UTC, datetime, timedelta

import pytest

from wipgate.adapters.history import from_git
from wipgate.policy import Config
from wipgate.policy.history import advise, replay

from support.commits import project, shrinking, squashing
from support.spans import history, run, task

DAY = 1440


def weekly(first, last):
    return [(day + 3, day) for day in range(first, last, -7)]


def test_a_project_that_has_long_squashed_gets_no_proposal_but_the_cause_and_another_source(cli, tmp_path):
    folder = squashing(tmp_path / "clone")
    ran = cli("advise", "--git", folder, "--out", tmp_path / "new.yaml")
    headline, unseen, stale, *_ = ran.out.splitlines()
    found = cli("advise", "--git", folder, "--json").json

    assert (ran.status, headline, (tmp_path / "new.yaml").exists()) == (3, "Nothing is proposed.", False)
    assert "97 % of the 1,236 commits came by squash" in unseen
    assert f"ended on {datetime.now(UTC) - timedelta(days=2518):%F}" in stale
    assert "--forge-base URL --repo OWNER/NAME" in stale
    assert "must close" not in ran.out
    assert (found["proposal"], found["tasks"]["global"], found["tasks"]["estimate"]) == (None, None, None)
    assert [each["code"] for each in found["doubts"]] == ["mostly_unseen", "stale"]
    replayed = replay(from_git(folder), Config())
    assert (len(replayed.doubts), replayed.tasks.estimate) == (2, None)
    assert "100 % of the 45 commits" in cli("advise", "--git", folder, "--since", "91d").out


@pytest.mark.parametrize(
    ("branches", "squashes", "status", "said"),
    [
        (weekly(800, 400), [], 0, "is old"),
        (weekly(1200, 800), [436], 0, "is old"),
        (weekly(1200, 800), [435], 3, "is stale"),
        (weekly(800, 400), [-900], 0, "is old"),
        (weekly(2500, 1200), range(1000, 1060), 3, "commits of its last year came"),
        (weekly(350, 0), range(1, 52), 3, "50 % of the 101 commits came"),
        (weekly(350, 0), range(1, 51), 0, "Limit tasks to 1 in flight"),
        (weekly(1500, 200), range(1, 61), 3, "commits of its last year came"),
        (weekly(300, 0), range(400, 600), 3, "add --since 365d"),
        (weekly(700, 300), [], 0, "last 365 days, 9 closed: too few to tell"),
    ],
    ids=[
        "dormant",
        "a year of commits",
        "over a year of commits",
        "future commit",
        "squashed, then dormant",
        "over half unseen",
        "half unseen",
        "squashes lately",
        "squashed once",
        "thin lately",
    ],
)
def test_what_is_stale_or_unseen_is_told_from_what_is_not(cli, tmp_path, branches, squashes, status, said):
    ran = cli("advise", "--git", project(tmp_path / "clone", branches, squashes))
    assert (ran.status, said in ran.out.split("\n\n")[0]) == (status, True), ran.out


def test_the_period_is_named_and_a_warning_says_when_the_last_year_disagrees(cli, tmp_path):
    folder, today = shrinking(tmp_path / "clone"), datetime.now(UTC)
    whole, recent = (cli("advise", "--git", folder, *more).out.split("\n\n")[0] for more in ([], ["--since", "365d"]))

    assert whole.startswith("Limit tasks to 29 in flight")
    assert "the last 365 days alone give 16 in flight, and the whole period 29. To go by recent work" in whole
    assert f"the period from {today - timedelta(days=3650):%F} to {today:%F}" in whole
    assert recent.startswith("Limit tasks to 16 in flight")
    assert f"the period from {today - timedelta(days=362):%F}" in recent
    assert "Warning" not in recent


def test_the_unseen_count_keeps_to_the_period(tmp_path):
    whole = from_git(project(tmp_path / "clone", weekly(900, 0), [800, 700, 600, 50, 40]))

    def counted(days):
        part = whole.since(whole.until - timedelta(days=days))
        return [spot.split()[0] for spot in advise(part).basis.blind_spots if "came by squash" in spot]

    assert [counted(days) for days in (4000, 650, 100, 10)] == [["5"], ["3"], ["2"], []]
    assert advise(whole).doubts == ()


@pytest.mark.parametrize(("idle_days", "codes"), [(365, []), (366, ["old"]), (4000, ["old"])])
def test_a_history_that_is_merely_old_keeps_its_proposal_and_its_estimate(idle_days, codes):
    runs, tasks = [run(str(n), n, n, n + 1) for n in range(30)], [task(str(n), n, n, None, n + 1) for n in range(30)]
    past = history(*tasks, runs=runs, until=30 + idle_days * DAY)
    advice = advise(past)
    replayed = replay(past, advice.proposal)

    assert (advice.tasks.global_.in_flight.limit, advice.pools["ci"].global_.limit) == (1, 1)
    for each in (advice, replayed):
        assert [doubt.code for doubt in each.doubts] == codes
        assert None not in (each.tasks.estimate, each.pools["ci"].estimate)
