"""What a fire finds, writes and sums up, in whole values and whole messages."""

import time
from datetime import timedelta, timezone

import pytest
from attrs import evolve

from wipgate.policy import to_wire
from wipgate.policy._freshness import log as _log
from wipgate.policy._freshness.attempt import Answer, Finding, at_head, failure, judge, receipt_of
from wipgate.policy._freshness.coverage import measure_coverage
from wipgate.policy._freshness.fire import Budget, Spent, StopReason, check_redo, dated, never_attempted, stop_after
from wipgate.policy._freshness.ledger import Entry, is_receipt, query, read_ledger
from wipgate.policy._freshness.receipt import NOT_PRIMARY, Identity, Job, Primary, Stamp, verify_primary
from wipgate.policy._refusal import Refusal
from wipgate.policy.freshness import Candidate, Fire, Outcome, rank

from support import NOW

HEAD, OTHER = "a" * 40, "b" * 40
MAIN = Identity(True, "main")
PRIMARY = Primary("hub:one", MAIN)
STAMP = Stamp(primary=PRIMARY, runner_revision="r1", definition_id="job", definition_version="1", fire_id="f")
BUDGET = Budget(6, 9, 240)
HOUR = timedelta(hours=1)


def finding(outcome, repository="a/b", **more):
    return Finding(repository=repository, outcome=outcome and Outcome(outcome), **more)


def receipt(outcome, repository="a/b", hours=1, commit=HEAD):
    return receipt_of(finding(outcome, repository, forge_commit=commit), STAMP, *[NOW - hours * HOUR] * 2)


def row(*args, **more):
    return to_wire(receipt(*args, **more))


def covering(active, rows, events=()):
    ledger, log = read_ledger(rows, STAMP.job), _log.read_log(events, STAMP.job)
    return measure_coverage(STAMP.job, active, ledger, log, sla_seconds=48 * 3600, now=NOW)


@pytest.mark.parametrize(
    ("head", "expected"),
    [
        (None, finding("skipped", reason="repository_empty")),
        (OTHER, finding(None, forge_commit=OTHER)),
        (HEAD, finding("noop", reason="unchanged", forge_commit=HEAD, expected_commit=HEAD, derived_commit=HEAD)),
    ],
)
def test_what_the_head_alone_decides(head, expected):
    assert at_head("a/b", head, read_ledger([row("applied")], STAMP.job).trails["a/b"], "1", redo=False) == expected


def test_a_failure_keeps_the_head_and_the_start_of_its_cause():
    expected = finding("failed", reason="timeout", detail="d" * 500, forge_commit=HEAD)
    assert failure("a/b", HEAD, "timeout", "d" * 501) == expected


MISMATCH = "The expected, the derived and the forge's commit are not the same."


@pytest.mark.parametrize(
    ("said", "outcome", "reason", "detail"),
    [
        ({"outcome": "noop", "reason": "same", "detail": "Nothing new."}, "applied", None, None),
        ({"outcome": "refused", "reason": "dirty", "detail": "Ask ops."}, "refused", "dirty", "Ask ops."),
        ({"outcome": "failed"}, "failed", "target_failed", None),
        ({"outcome": "done"}, "failed", "answer_unusable", "The target answered with the outcome 'done'."),
        ({"derived_commit": OTHER}, "failed", "commit_mismatch", MISMATCH),
        (
            {"outcome": "refused", "identity": Identity(False, "main")},
            "failed",
            "target_not_primary",
            "The target that answered is not the primary.",
        ),
    ],
)
def test_what_an_answer_is_worth(said, outcome, reason, detail):
    answer = evolve(Answer(outcome="applied", identity=MAIN, expected_commit=HEAD, derived_commit=HEAD), **said)
    commits = {"forge_commit": HEAD, "expected_commit": HEAD, "derived_commit": answer.derived_commit}
    assert judge("a/b", HEAD, answer, PRIMARY) == finding(outcome, reason=reason, detail=detail, **commits)


@pytest.mark.parametrize(
    ("identity", "words"),
    [
        (Identity(False, "main"), "is not the primary"),
        (Identity(None, "main"), "does not say that it is the primary"),
        (Identity(True, None), "names no instance label"),
        (Identity(True, "staging"), "has the instance label 'staging', not 'main'"),
    ],
)
def test_a_target_that_is_not_verified_is_told_why(identity, words):
    message = f"The target {words}. Nothing was written; check its address and label."
    assert verify_primary("hub:one", identity, "main").failure() == Refusal("target_not_primary", message)


def test_a_verified_target_names_the_job():
    stamp = evolve(STAMP, primary=verify_primary("hub:two", MAIN, "main").unwrap())
    assert stamp.job == Job(definition_id="job", target="hub:two", label="main")


def test_spending_counts_attempts_and_reconciliations_apart():
    assert Spent().plus(3, reconciled=True).plus(2, reconciled=False) == Spent(2, 1, 3)


def test_only_an_attempt_after_now_has_no_known_age():
    times = {"now": NOW, "old": NOW - HOUR, "ahead": NOW + HOUR}
    fleet = [Candidate(f"tried/{name}", attempted_at=at) for name, at in times.items()]
    fleet += [Candidate(f"new/{name}", backing_synced_at=at) for name, at in times.items()]
    assert rank(fleet, now=NOW) == ["new/old", "new/now", "new/ahead", "tried/ahead", "tried/old", "tried/now"]


FIRE = Fire(fire_id="f", definition_id="job", instance_label="main", dry_run=False)


def test_a_fire_on_the_wire_counts_every_outcome():
    receipts = (receipt("noop"), receipt("noop", "a/c"), receipt("refused", "a/d"))
    fire = evolve(FIRE, active=4, receipts=receipts, not_reached=("a/e",), stopped_by=StopReason.DEADLINE, seconds=2.5)
    assert to_wire(fire) == {
        "schema_version": 1,
        "ok": True,
        "fire_id": "f",
        "definition_id": "job",
        "instance_label": "main",
        "dry_run": False,
        "overlap": False,
        "active": 4,
        "plan": [],
        "receipts": [to_wire(each) for each in receipts],
        "not_reached": ["a/e"],
        "stopped_by": "deadline",
        "seconds": 2.5,
        "counts": {"applied": 0, "noop": 2, "queued": 0, "failed": 0, "refused": 1, "skipped": 0},
    }


@pytest.mark.parametrize(
    ("changed", "ok"),
    [
        ({"overlap": True}, True),
        ({"receipts": (receipt("queued"),), "stopped_by": StopReason.LIMIT}, True),
        ({"receipts": (receipt("applied"), receipt("failed"))}, False),
        ({"plan": (finding(None), finding("failed"))}, False),
        ({"stopped_by": StopReason.ABORTED}, False),
    ],
)
def test_a_fire_is_true_unless_an_attempt_failed_or_it_was_aborted(changed, ok):
    fire = evolve(FIRE, **changed)
    assert bool(fire) is to_wire(fire)["ok"] is ok


@pytest.fixture
def local_time_is_not_utc():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "JST-9")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.usefixtures("local_time_is_not_utc")
def test_a_receipt_s_times_are_in_utc():
    written = row("applied")
    assert written["started_at"] == written["finished_at"] == "2027-01-05T11:00:00+00:00"


@pytest.mark.usefixtures("local_time_is_not_utc")
def test_the_events_of_the_log_are_in_utc():
    at = NOW.astimezone(timezone(HOUR))
    common = {"schema": "wipgate.freshness-fire.v1", "at": "2027-01-05T12:00:00+00:00", **to_wire(STAMP)}
    assert _log.start_event(STAMP, BUDGET, at) == common | {"event": "start", "limit": 6, "max_seconds": 240}
    assert _log.listed_event(STAMP, ("a/b",), at) == common | {"event": "listed", "repositories": ["a/b"]}
    assert _log.end_event(STAMP, BUDGET, 1.23456, at) == common | {"event": "end", "max_seconds": 240, "seconds": 1.235}


START, END = _log.start_event(STAMP, BUDGET, NOW), _log.end_event(STAMP, BUDGET, 242, NOW - 48 * HOUR)


@pytest.mark.parametrize(
    "event",
    [
        START | {"schema": "wipgate.freshness-fire.v2"},
        START | {"event": "pause"},
        START | {"event": "listed", "repositories": "a/b"},
        *(START | {key: None} for key in ("at", "definition_id", "target", "instance_label")),
        *(END | {key: value} for key in ("seconds", "max_seconds") for value in (True, float("nan"), 10**400)),
    ],
)
def test_a_damaged_event_is_none(event):
    assert not _log.is_event(event)


def test_a_killed_fire_does_not_part_two_late_ones():
    assert _log.read_log([END, START, END], STAMP.job) == _log.FireLog(
        last_start=START, overran_twice_at=NOW - 48 * HOUR
    )


def test_a_job_is_filled_in_from_the_start_of_its_last_fire_if_it_had_one():
    assert _log.last_job([START], Job(definition_id=None)) == STAMP.job
    assert _log.last_job([START], Job(definition_id="another")) == Job(definition_id="another")


@pytest.mark.parametrize(
    ("changed", "expected"),
    [
        ({}, True),
        ({"primary": None}, True),
        ({"schema": "v2"}, False),
        ({"repository": 7}, False),
        ({"outcome": "done"}, False),
    ],
)
def test_a_receipt_has_the_schema_a_repository_and_a_known_outcome(changed, expected):
    assert is_receipt(row("applied") | changed) is expected


def test_a_field_that_is_no_text_is_unknown():
    assert Entry(row("applied") | {"forge_commit": 7}).forge_commit is None


def test_a_query_on_the_wire_has_the_rows_as_they_were_written():
    rows = [row("applied", "A/B") | {"theirs": 1}, row("failed"), row("refused"), row("noop", "a/c")]
    trail = {"repository": "a/b", "last": rows[2], "last_success": rows[0], "last_failure": rows[1], "refusal": rows[2]}
    assert to_wire(query(rows, STAMP.job, "a/b", 2)) == {
        "schema_version": 1,
        "total": 3,
        "receipts": rows[1:3],
        "repositories": [trail],
    }


def test_coverage_on_the_wire():
    young, failed = row("applied", "a/b", 2), row("failed", "a/b", commit=None)
    old, queued = row("noop", "a/c", 50), row("queued", "a/c", commit=OTHER)
    refused = row("refused", "a/d", commit=None)
    unknown = dict.fromkeys(["age_seconds", "forge_commit", "last_success", "last_failure", "refusal"])

    def repository(name, state, *known, **more):
        return {"repository": name, "state": state} | unknown | dict(zip(unknown, known, strict=False)) | more

    assert to_wire(covering(["a/e", "a/d", "a/c", "a/b"], [young, failed, old, queued, refused], [START])) == {
        "schema_version": 1,
        "ok": False,
        "runner_revision": "r1",
        "definition_id": "job",
        "definition_version": "1",
        "instance_label": "main",
        "window": {"since": "2027-01-03T12:00:00+00:00", "until": "2027-01-05T12:00:00+00:00"},
        "sla_seconds": 48 * 3600,
        "listed_now": True,
        "covered": 1,
        "counted": 3,
        "share": 1 / 3,
        "median_age_seconds": 26 * 3600,
        "worst_age_seconds": 50 * 3600,
        "holes": ["a/d"],
        "kill_criteria": [],
        "repositories": [
            repository("a/b", "covered", 2 * 3600, HEAD, young, failed),
            repository("a/c", "stale", 50 * 3600, OTHER, old, queued),
            repository("a/d", "refused", refusal=refused),
            repository("a/e", "uncovered"),
        ],
    }


def test_the_window_has_both_its_ends():
    found = covering(["a/b"], [row("noop", hours=48) | {"primary": False}, row("noop", hours=0)], [END, END])
    assert (found.share, found.worst_age_seconds) == (1, 0)
    assert found.kill_criteria == ("over_budget_twice", "unverified_primary")


def test_a_window_that_would_begin_before_the_calendar_begins_with_it():
    found = measure_coverage(STAMP.job, [], read_ledger([], STAMP.job), _log.FireLog(), sla_seconds=1e11, now=NOW)
    assert to_wire(found.window) == {"since": "0001-01-01T00:00:00+00:00", "until": "2027-01-05T12:00:00+00:00"}


def test_only_an_active_repository_can_be_redone():
    assert check_redo(["a/b"], ["a/b", "a/c"]).unwrap() is None
    assert check_redo(["a/z", "a/y", "a/b"], ["a/b"]).failure() == Refusal(
        "unknown_repository", "a/y cannot be redone: it is not an active repository."
    )


def test_the_target_dates_only_the_repositories_that_were_never_attempted():
    ledger = read_ledger([row("failed", hours=3)], STAMP.job)
    assert never_attempted(["a/b", "a/new", "a/../b"], ledger) == ["a/new"]
    assert dated([Candidate("a/b"), Candidate("a/new")], ledger, {"a/b": NOW, "a/new": NOW}) == [
        Candidate("a/b", attempted_at=NOW - 3 * HOUR),
        Candidate("a/new", backing_synced_at=NOW),
    ]


@pytest.mark.parametrize(
    ("reason", "stop"), [("timeout", None), ("http_rate_limited", "rate_limited"), (NOT_PRIMARY, "primary_lost")]
)
def test_a_fire_stops_after_a_signal_or_a_failure_that_the_next_attempt_would_share(reason, stop):
    failed = finding("failed", reason=reason)
    assert [stop_after(failed, interrupted=each) for each in (False, True)] == [stop, "aborted"]


def test_a_ledger_knows_whether_a_fire_has_written_its_receipt():
    ledger = read_ledger([row("applied")], STAMP.job)
    asked = [row("applied") | change for change in ({"repository": "A/b"}, {"fire_id": "g"}, {"repository": "a/c"})]
    assert [ledger.has_attempt(each) for each in asked] == [True, False, False]
