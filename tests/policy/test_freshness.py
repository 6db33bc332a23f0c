"""The freshness runner's rules."""

from collections import Counter
from datetime import timedelta, timezone

import pytest
from attrs import evolve
from hypothesis import given
from hypothesis import strategies as st

from wipgate.policy import to_wire
from wipgate.policy._freshness import log as _log
from wipgate.policy._freshness.attempt import Answer, Finding, at_head, hook_outcome, judge, receipt_of
from wipgate.policy._freshness.coverage import measure_coverage
from wipgate.policy._freshness.fire import Budget, Spent, must_stop
from wipgate.policy._freshness.ledger import is_receipt, query, read_ledger
from wipgate.policy._freshness.receipt import Identity, Job, Primary, Stamp, verify_primary
from wipgate.policy.freshness import Candidate, Outcome, Receipt, rank

from support import NOW

HEAD, OTHER = "a" * 40, "b" * 40
MAIN = Identity(True, "main")
PRIMARY = Primary("hub:one", MAIN)
STAMP = Stamp(primary=PRIMARY, runner_revision="r1", definition_id="job", definition_version="1", fire_id="f")
BUDGET = Budget(6, 6, 240)
HOUR = timedelta(hours=1)


def ago(hours):
    return NOW - hours * HOUR


def row(repository, outcome="applied", hours=1, **changed):
    finding = Finding(repository=repository, outcome=Outcome(outcome), forge_commit=HEAD)
    return to_wire(receipt_of(finding, STAMP, ago(hours), ago(hours))) | changed


def ledger(*rows):
    return read_ledger(rows, STAMP.job)


def covering(active, *rows, events=(), now=NOW):
    log = _log.read_log(events, STAMP.job)
    return measure_coverage(STAMP.job, active, ledger(*rows), log, sla_seconds=48 * 3600, now=now)


def test_the_ranking():
    ordered = [
        Candidate("a/no-time"),
        Candidate("a/Of-no-time-either"),
        Candidate("a/backing", backing_synced_at=ago(9), last_state_synced_at=ago(1)),
        Candidate("a/state", last_state_synced_at=ago(8).astimezone(timezone(12 * HOUR))),
        Candidate("a/backing-is-newer", backing_synced_at=ago(7), last_state_synced_at=ago(900)),
        Candidate("a/from-the-future", attempted_at=ago(-5)),
        Candidate("a/tried-long-ago", attempted_at=ago(999)),
        Candidate("a/tried", attempted_at=ago(1), backing_synced_at=ago(9999)),
    ]
    names = [each.repository for each in ordered]
    assert rank(reversed(ordered), now=NOW) == names
    assert rank(ordered, now=NOW, redo=["A/Tried"]) == [names[-1], *names[:-1]]


def test_a_time_without_a_zone_is_the_caller_s_mistake():
    with pytest.raises(ValueError, match=r"zone|offset"):
        rank([Candidate("a/b", attempted_at=NOW.replace(tzinfo=None))], now=NOW)


times = st.none() | st.integers(0, 4).map(ago)


@given(st.lists(st.tuples(times, times, times), max_size=8), st.randoms())
def test_the_ranking_is_the_same_in_any_order_with_the_untried_first(triples, random):
    fleet = [
        Candidate(f"a/{number}", attempted_at=attempted, backing_synced_at=backing, last_state_synced_at=state)
        for number, (attempted, backing, state) in enumerate(triples)
    ]
    untried = [each for each in fleet if not each.attempted_at]
    untried.sort(key=lambda each: each.backing_synced_at or each.last_state_synced_at or ago(99))
    tried = sorted((each for each in fleet if each.attempted_at), key=lambda each: each.attempted_at)
    assert rank(random.sample(fleet, len(fleet)), now=NOW) == [each.repository for each in untried + tried]


@pytest.mark.parametrize(
    ("spent", "left", "stop"),
    [
        (Spent(), -5, None),
        (Spent(1, 1, 10), 10, None),
        (Spent(1, 1, 10), 9.9, "deadline"),
        (Spent().plus(10, reconciled=True).plus(1, reconciled=True), 5, "deadline"),
        (Spent(50, 5, 1), 100, None),
        (Spent(6, 6, 1), 100, "limit"),
    ],
)
def test_when_a_fire_stops(spent, left, stop):
    assert must_stop(BUDGET, spent, left) == stop


def test_the_survey_gets_a_quarter_and_at_most_a_minute():
    assert [Budget(1, 1, seconds).survey_seconds for seconds in (40, 240, 1000)] == [10, 60, 60]


@given(st.lists(st.booleans(), max_size=20), st.integers(1, 6), st.integers(1, 9), st.integers(1, 50))
def test_even_attempts_keep_to_the_limit_and_only_the_first_may_overrun(changed, limit, each, seconds):
    spent = Spent()
    for reconciled in changed:
        if must_stop(Budget(limit, 20, seconds), spent, seconds - each * spent.attempts):
            break
        spent = spent.plus(each, reconciled=reconciled)
    needed = next((count for count in range(len(changed)) if sum(changed[:count]) == limit), len(changed))
    assert spent.attempts == min(needed, max(1, seconds // each))


@pytest.mark.parametrize(
    ("rows", "outcome"),
    [
        ([], None),
        ([row("a/b")], "noop"),
        ([row("a/b", "failed"), row("A/B", "noop")], "noop"),
        *(([row("a/b"), row("a/b", last)], None) for last in ("failed", "queued", "refused", "skipped")),
        ([row("a/b"), row("a/b", "failed", primary=False, instance_label="replica")], "noop"),
        ([row("a/b", forge_commit=OTHER)], None),
        ([row("a/b", definition_version="2")], None),
        ([row("a/b", definition_id="another")], None),
        ([row("a/b", target="hub:two")], None),
        ([row("a/b", instance_label="staging")], None),
        ([row("a/b", primary=1)], None),
        ([row("a/b", source="checkout")], None),
    ],
)
def test_a_noop_needs_this_job_s_last_receipt_to_be_a_success_at_the_head(rows, outcome):
    trail = ledger(*rows).trails.get("a/b")
    assert at_head("a/b", HEAD, trail, "1", redo=False).outcome == outcome
    assert at_head("a/b", HEAD, trail, "1", redo=True).outcome is None
    assert at_head("a/b", None, trail, "1", redo=False).outcome == "skipped"


def test_the_whole_table_of_verdicts():
    commits = (HEAD, OTHER, None, "nonsense")
    answers = [
        Answer(outcome=outcome, identity=Identity(primary, label), expected_commit=expected, derived_commit=derived)
        for outcome in (*Outcome, None, "done")
        for primary in (True, False, None)
        for label in ("main", "staging", "", None)
        for expected in commits
        for derived in commits
    ]
    for answer in answers:
        found, said = judge("a/b", HEAD, answer, PRIMARY), answer.identity
        if answer.outcome in ("applied", "noop"):
            proven = (said, answer.expected_commit, answer.derived_commit) == (MAIN, HEAD, HEAD)
            assert found.outcome == ("applied" if proven else "failed")
        elif answer.outcome in ("queued", "refused") and said.primary is not False and said.label in ("main", None):
            assert found.outcome == answer.outcome
        else:
            assert found.outcome == "failed"
        assert (found.reason is None) == (found.outcome == "applied")
        assert "nonsense" not in (found.expected_commit, found.derived_commit)


def test_a_target_s_words_are_cut_short():
    found = judge("a/b", HEAD, Answer(outcome="failed", identity=MAIN, reason="r" * 9999, detail="d" * 9999), PRIMARY)
    assert (len(found.reason), len(found.detail)) == (500, 500)


def test_a_hook_s_exit_status():
    assert list(map(hook_outcome, (0, 75, 77, 1, 76, -9))) == ["applied", "queued", "refused", *["failed"] * 3]


@pytest.mark.parametrize("said", [(False, "main"), (None, "main"), (1, "main"), (True, None), (True, "")])
def test_no_receipt_can_be_built_without_a_verified_primary(said):
    identity = Identity(*said)
    assert verify_primary("t", identity, None).failure().code == "target_not_primary"
    with pytest.raises(ValueError, match="The target"):
        evolve(PRIMARY, identity=identity)
    with pytest.raises(TypeError):
        evolve(STAMP, primary=identity)
    with pytest.raises(TypeError):
        Receipt(repository="a/b", outcome=Outcome.FAILED, started_at=NOW, finished_at=NOW, stamp=None)


def test_the_label_must_be_the_expected_one_if_one_is():
    assert verify_primary("t", MAIN, None).unwrap() == verify_primary("t", MAIN, "main").unwrap()
    assert "staging" in verify_primary("t", MAIN, "staging").failure().message


def test_a_receipt_on_the_wire_is_in_utc_and_never_ends_before_it_starts():
    finding = judge("a/b", HEAD, Answer(outcome="queued", identity=MAIN, expected_commit=HEAD), PRIMARY)
    assert to_wire(receipt_of(finding, STAMP, NOW.astimezone(timezone(HOUR)), ago(1))) == {
        "schema": "repo-manager.freshness-receipt.v1",
        "repository": "a/b",
        "forge_commit": HEAD,
        "expected_commit": HEAD,
        "derived_commit": None,
        "outcome": "queued",
        "reason": "target_queued",
        "detail": None,
        "primary": True,
        "instance_label": "main",
        "target": "hub:one",
        "source": "forge",
        "runner_revision": "r1",
        "definition_id": "job",
        "definition_version": "1",
        "fire_id": "f",
        "started_at": "2027-01-05T12:00:00+00:00",
        "finished_at": "2027-01-05T12:00:00+00:00",
    }


anything = st.sampled_from([None, True, 0, 1.5, "", "x", "noop", "0001-01-01T00:00:00+23:00", [], ["x"], {}])


@given(st.dictionaries(st.sampled_from(sorted(row("a/b"))), anything, max_size=3), anything)
def test_any_row_is_either_no_receipt_or_can_be_read(changed, other):
    assert not is_receipt(other)
    rows = list(filter(is_receipt, [row("a/b") | changed]))
    found = covering(["a/b"], *rows)
    assert to_wire(found)["ok"] == bool(found)
    assert not (found and {"primary", "source"} & {key for key, value in changed.items() if value is not True})


@given(st.lists(st.tuples(st.sampled_from(["a/b", "a/c"]), st.sampled_from(list(Outcome)), st.integers(0, 99))))
def test_a_trail_has_the_last_lines_of_each_kind_whatever_their_clocks_said(history):
    rows = [row(*each, fire_id=str(number)) for number, each in enumerate(history)]

    def last(name, *outcomes):
        return next((each for each in rows[::-1] if each["repository"] == name and each["outcome"] in outcomes), None)

    trails = ledger(*rows).trails
    assert set(trails) == {name for name, *_ in history}
    for name, trail in trails.items():
        decisive = last(name, "applied", "noop", "refused")
        assert [each and each.row for each in (trail.last, trail.last_success, trail.last_failure, trail.refusal)] == [
            last(name, *Outcome),
            last(name, "applied", "noop"),
            last(name, "failed", "queued"),
            decisive if decisive and decisive["outcome"] == "refused" else None,
        ]


def test_another_runner_s_receipt_is_known_by_its_label():
    foreign = {key: value for key, value in row("a/b").items() if key != "target"}
    assert list(ledger(foreign, foreign | {"repository": "a/c", "instance_label": "staging"}).trails) == ["a/b"]


def test_a_query_counts_all_and_keeps_the_newest():
    rows = [row("a/b"), row("a/c"), row("a/b", "failed"), row("a/b", definition_id="another")]
    found = query(rows, STAMP.job, "a/b", 1)
    assert (found.total, [each.row for each in found.receipts]) == (2, [rows[2]])
    assert [each.last_success.row for each in found.repositories] == [rows[0]]
    assert query(rows, Job(definition_id=None), None, 0).total == 4


def test_the_log_gives_the_last_job_and_its_list():
    other = evolve(STAMP, definition_id="another")
    events = [
        _log.start_event(STAMP, BUDGET, NOW),
        _log.listed_event(STAMP, ["a/b"], NOW),
        _log.end_event(STAMP, BUDGET, 1, NOW),
        _log.start_event(other, BUDGET, NOW),
        _log.listed_event(other, ["a/c"], NOW),
    ]
    assert all(map(_log.is_event, events))
    assert [_log.last_job(events, Job(definition_id=id)) for id in ("job", None)] == [STAMP.job, other.job]
    offline = covering(None, row("a/b"), events=events)
    assert (bool(offline), offline.listed_now, offline.runner_revision) == (True, False, "r1")
    damaged = [events[0] | {"target": 1}, events[1] | {"repositories": [1]}, events[2] | {"seconds": "1"}, [], {}]
    assert not any(map(_log.is_event, [*damaged, events[0] | {"at": "noon"}]))


def test_coverage_counts_every_active_repository_but_the_refused_and_the_empty():
    states = {
        "a/young": ("covered", [row("a/young", "noop", 2), row("a/young", "failed")]),
        "a/mended": ("covered", [row("a/mended", "refused", 5), row("a/mended", hours=4)]),
        "a/just-too-old": ("stale", [row("a/just-too-old", hours=48)]),
        "a/new": ("uncovered", []),
        "a/queued": ("uncovered", [row("a/queued", "queued")]),
        "a/future": ("uncovered", [row("a/future", hours=-1)]),
        "a/said-to-be-empty": ("uncovered", [row("a/said-to-be-empty", "skipped", 99, primary=False)]),
        "a/hole": ("refused", [row("a/hole"), row("a/hole", "refused"), row("a/hole", "failed")]),
        "a/empty": ("empty", [row("a/empty", "skipped")]),
    }
    found = covering(states, row("a/archived"), *(each for _, rows in states.values() for each in rows))

    assert {each.repository: each.state for each in found.repositories} == {name: states[name][0] for name in states}
    assert (bool(found), found.share, found.holes) == (False, 2 / 7, ("a/hole",))
    assert (found.median_age_seconds, found.worst_age_seconds) == (4 * 3600, 48 * 3600)


def test_coverage_of_nothing_is_not_full():
    for found in (covering([]), covering(None), covering(["a/b"], row("a/b", "refused"))):
        assert (bool(found), found.share, found.worst_age_seconds) == (False, None, None)


@pytest.mark.parametrize(
    ("changed", "met"),
    [
        ({"primary": False}, ["unverified_primary"]),
        ({"primary": None, "finished_at": None}, ["unverified_primary"]),
        ({"primary": False, "instance_label": "replica"}, ["unverified_primary"]),
        ({"source": "checkout"}, ["source_not_forge"]),
        ({"primary": False, "source": None}, ["source_not_forge", "unverified_primary"]),
        ({"primary": False, "hours": 49}, []),
        ({"primary": False, "definition_id": "another"}, []),
        ({"primary": False, "target": "hub:two"}, []),
    ],
)
def test_a_doubtful_receipt_in_the_window_is_a_kill_criterion_even_after_a_success(changed, met):
    found = covering(["a/b"], row("a/b", **changed), row("a/b"))
    assert (list(found.kill_criteria), found.share, bool(found)) == (met, 1, not met)


@pytest.mark.parametrize(
    ("seconds", "hours", "met"),
    [
        ([242, 242, 9], 1, True),
        ([242], 1, False),
        ([242, 9, 242], 1, False),
        ([241, 241], 1, False),
        ([242] * 2, 49, False),
    ],
)
def test_two_late_fires_in_a_row_are_a_kill_criterion(seconds, hours, met):
    found = covering(["a/b"], row("a/b"), events=[_log.end_event(STAMP, BUDGET, each, ago(hours)) for each in seconds])
    assert (found.kill_criteria, bool(found)) == (("over_budget_twice",) * met, not met)


FLEET = [f"acme/{number:03}" for number in range(141)]


def simulate(fires, always):
    """A fire of six every two hours, of which the last was just now. `always` gives some their fixed outcome."""
    rows = []
    for hours in range(2 * fires - 2, -1, -2):
        trails = ledger(*rows).trails
        fleet = [
            Candidate(name, attempted_at=trails[name].last.finished_at if name in trails else None) for name in FLEET
        ]
        for name in rank(fleet, now=ago(hours))[: BUDGET.checks]:
            found = at_head(name, HEAD, trails.get(name), "1", redo=False)
            if found.outcome is None:
                outcome = always.get(name, "applied")
                answer = Answer(outcome=outcome, identity=MAIN, expected_commit=HEAD, derived_commit=HEAD)
                found = judge(name, HEAD, answer, PRIMARY)
            rows.append(to_wire(receipt_of(found, STAMP, ago(hours), ago(hours))))
    return rows


def test_141_repositories_at_6_every_two_hours_are_covered_in_48_hours_and_stay_so():
    assert covering(FLEET, *simulate(23, {})).covered == 138
    assert covering(FLEET, *simulate(24, {}))
    later = simulate(72, {})
    assert covering(FLEET, *later, now=NOW + 1.99 * HOUR)
    assert Counter(each["outcome"] for each in later) == {"applied": 141, "noop": 72 * 6 - 141}


@pytest.mark.parametrize(("outcome", "counted"), [("failed", 141), ("refused", 131)])
@pytest.mark.parametrize("fires", [24, 72])
def test_ten_that_never_succeed_take_no_turns_from_the_others(outcome, counted, fires):
    rows = simulate(fires, dict.fromkeys(FLEET[:10], outcome))
    found, turns = covering(FLEET, *rows), Counter(each["repository"] for each in rows)

    assert (found.covered, found.counted, bool(found)) == (131, counted, outcome == "refused")
    assert max(turns.values()) - min(turns[name] for name in FLEET) <= 1


def test_a_window_may_reach_past_the_calendar_s_start():
    assert to_wire(covering(["a/b"], row("a/b"), now=NOW.replace(1, 1, 2)))["covered"] == 0
