"""One run in a pool: what is asked for, whether it is still there, and what its commit is told."""

from datetime import timedelta

import pytest

from wipgate.policy import Refusal, to_wire
from wipgate.policy._leases import Presence, presence_of, takes_part, timing_of
from wipgate.policy._pools.outcomes import RunOutcome, final_status, outcome_of_gone, pending_status
from wipgate.policy._pools.record import Subject, check_run
from wipgate.policy.pools import Run

from support import NOW


def ask(pool="CI", repository="Acme/API", lane=None, **subject):
    return check_run(pool, repository, lane, 2, Subject(**subject))


@pytest.mark.parametrize("lane", [None, "Main", "x" * 2048], ids=["none", "short", "longest"])
def test_a_run_keeps_the_letter_case_of_its_lane_alone(lane):
    assert ask(lane=lane, branch="fix", head="a" * 40).unwrap() == Run("", "ci", "acme/api", lane=lane, weight=2)


@pytest.mark.parametrize(
    ("key", "value", "words"),
    [
        ("pool", None, "null must be text, not null"),
        ("pool", " ci", "' ci' must have no space around it"),
        ("lane", "", "'' must not be blank"),
        ("lane", "x" * 2049, f"'{'x' * 56}... must be at most 2,048 bytes, not 2,049"),
        ("branch", "a b", "'a b' is no name that git allows"),
        ("head", "abc", "'abc' must be a whole commit id, in lower case"),
        ("repository", "a/b.git", "'a/b.git' must not end in .git; write 'a/b'"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_name_in_a_run_is_refused(key, value, words):
    assert ask(**{key: value}).failure() == Refusal(f"invalid_{key}", f"The {key} {words}.")


@pytest.mark.parametrize(
    ("seconds", "presence"), [(None, Presence.MISSING), (-5, Presence.AWAY), (19.9, Presence.AWAY), (20, Presence.GONE)]
)
def test_a_run_without_its_lease_is_gone_once_the_grace_is_over(seconds, presence):
    assert presence_of(None if seconds is None else NOW - timedelta(seconds=seconds), NOW, 20) is presence


def test_within_the_grace_a_holder_keeps_its_slot_and_a_waiter_gets_none():
    assert [each.name for each in Presence if takes_part(each, holds=True)] == ["HERE", "MISSING", "AWAY"]
    assert [each.name for each in Presence if takes_part(each, holds=False)] == ["HERE"]


@pytest.mark.parametrize("grace", [0.5, 20])
def test_a_holder_that_lost_its_lease_ends_its_command_within_the_grace(grace):
    timing = timing_of(grace)
    assert min(timing) > 0
    assert timing.ask + timing.reply < timing.give_up
    assert timing.give_up + timing.ending < grace


def test_a_run_that_is_gone_was_lost_unless_it_was_asked_to_end():
    assert [outcome_of_gone(cancelling=asked) for asked in (False, True)] == ["lost", "cancelled"]


def test_a_commit_is_pending_from_the_arrival():
    assert to_wire(pending_status("r-1")) == {"state": "pending", "description": "r-1 is queued or running"}


@pytest.mark.parametrize(
    ("outcome", "exit_status", "state", "words"),
    [
        ("succeeded", 0, "success", "succeeded"),
        ("failed", 3, "failure", "failed with exit status 3"),
        ("timed_out", 143, "failure", "ran past its time limit"),
        ("failed", None, "error", "could not run its command"),
        ("cancelled", 143, "error", "was cancelled"),
        ("gave_up", None, "error", "gave up waiting for a slot"),
        ("refused", None, "error", "no longer fits its pool"),
        ("lost", None, "error", "lost its process"),
    ],
)
def test_only_a_command_that_ran_passes_or_fails_a_commit(outcome, exit_status, state, words):
    status = final_status("r-1", RunOutcome(outcome), exit_status)
    assert to_wire(status) == {"state": state, "description": f"r-1 {words}"}
