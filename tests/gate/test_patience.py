"""Which faults of the store each caller outlasts, and for how long."""

from unittest.mock import Mock

import pytest

from wipgate.adapters import InputError, StoreError, WipgateError
from wipgate.adapters._store import retry
from wipgate.adapters._store.retry import AT_FIRST, REPEATABLE, WHATEVER_FAILS, WHILE_AWAY, WHILE_WAITING, retrying
from wipgate.adapters._store.waiting import Seen, Wait

PATIENCES = [AT_FIRST, WHILE_WAITING, REPEATABLE, WHILE_AWAY, WHATEVER_FAILS]
CROWDED = retry.Crowded("store_unreachable", "No connection to spare.")
AWAY = StoreError("store_unreachable", "Away.")


def outlasts(patience, fault, **how):
    try:
        return retrying(Mock(side_effect=[fault, True]), patience, rest=Mock(), **how)
    except WipgateError:
        return False


@pytest.mark.parametrize(
    ("fault", "patient"),
    [
        (CROWDED, PATIENCES),
        (AWAY, PATIENCES[1:]),
        (StoreError("store_outcome_unknown", ""), PATIENCES[2:]),
        (StoreError("store_busy", ""), [WHILE_AWAY, WHATEVER_FAILS]),
        (StoreError("store_full", ""), [WHATEVER_FAILS]),
        (InputError("not_configured", ""), [WHATEVER_FAILS]),
        (StoreError("store_too_new", ""), []),
        (InputError("unknown_dispatch", ""), []),
    ],
)
def test_who_outlasts_which_fault(fault, patient):
    assert [each for each in PATIENCES if outlasts(each, fault)] == patient


def test_only_an_endless_patience_outlasts_a_long_outage(monkeypatch):
    monkeypatch.setattr(retry, "LOCK_WAIT_SECONDS_MAX", -1)
    assert [each for each in PATIENCES if outlasts(each, AWAY)] == [WHILE_AWAY, WHATEVER_FAILS]


@pytest.mark.parametrize("fault", [CROWDED, AWAY])
@pytest.mark.parametrize("how", [{"deadline": 0}, {"unless": lambda: True}])
def test_the_caller_can_end_any_patience(fault, how):
    assert not any(outlasts(each, fault, **how) for each in PATIENCES)


def test_the_pauses_grow_up_to_a_waiters_look():
    pauses = []
    retrying(Mock(side_effect=[*[AWAY] * 9, None]), WHILE_AWAY, rest=lambda _, seconds: pauses.append(seconds))
    assert pauses[0] <= 0.1
    assert 1 <= pauses[-1] <= 2


def test_a_waiter_bears_with_a_server_only_once_that_has_answered():
    with pytest.raises(StoreError):
        Wait(Mock(side_effect=[AWAY, Seen("done")]), None).look()
    wait = Wait(Mock(side_effect=[Seen("not yet", 1), AWAY, Seen("done")]), None, rest=Mock())
    assert [(wait.look(), wait.is_over) for _ in range(2)] == [("not yet", False), ("done", True)]
