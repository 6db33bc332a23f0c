"""Which part of the log a person asks for, and which events are in it."""

from datetime import timedelta

import pytest
from returns.result import Success

from wipgate.policy._log import Event, EventKind
from wipgate.policy._log.query import LogQuery, parse_log_query
from wipgate.policy._log.reading import Wanted, is_chosen, is_problem, is_told

from support import NOW
from support.records import refused


def event(kind, task=None, repository=None, **detail):
    return Event(
        seq=0, at=NOW, kind=EventKind(kind), task=task, repository=repository, dispatch=None, actor=None, detail=detail
    )


def test_a_query_has_spans_or_times():
    assert parse_log_query(LogQuery()) == Success(Wanted(for_person=True))
    assert parse_log_query(LogQuery("fix", "acme", "12h", NOW.isoformat(), "yes")) == Success(
        Wanted(since=timedelta(hours=12), until=NOW, problems=True, for_person=True)
    )


@pytest.mark.parametrize(
    ("query", "message"),
    [
        (LogQuery(repository="a\0b"), "The text to search for must have no NUL character."),
        (LogQuery(until="noon"), "'noon' is no span such as 12h, and no time such as 2027-01-05T18:00Z."),
        (LogQuery(problems="no"), "For problems alone, ask for problems=yes, not 'no'."),
    ],
)
def test_a_query_that_cannot_be_read_is_refused(query, message):
    assert parse_log_query(query) == refused("invalid_search", message)


@pytest.mark.parametrize(
    ("one", "marks"),
    [
        (event("launched"), ""),
        (event("settled", status="applied"), ""),
        (event("settled", status="not_sent"), "told problem"),
        (event("recorded", role="reviewer#pull-request"), ""),
        (event("recorded", role="reviewer"), "told"),
        (event("updated", arrival=1), ""),
        (event("updated", link=None), "told"),
        (event("updated", priority=1), "told chosen"),
        (event("stuck", reason="task_exception"), "problem"),
        (event("stuck", reason="worker_lost"), "told problem"),
        (event("job_ended", outcome="succeeded", verdict="pass"), "told"),
        (event("job_ended", outcome="succeeded", verdict="blocking"), "told problem"),
        (event("job_ended", outcome="failed"), "told problem"),
        (event("closed", outcome="merged"), "told chosen"),
        (event("closed", outcome="merged", did_not_land=["job"]), "told chosen problem"),
        (event("closed", outcome="abandoned", cause="issue_closed"), "told problem"),
        (event("quota", remaining=0.5), "told chosen"),
        (event("quota", remaining=0), "told chosen problem"),
        (event("landing", status="checks_pending"), "told"),
        (event("landing", status="conflict"), "told problem"),
        (event("held"), "told chosen"),
    ],
)
def test_an_event_is_told_unless_it_is_bookkeeping_and_may_be_someones_choice_or_a_problem(one, marks):
    found = {"told": is_told(one), "chosen": is_chosen(one), "problem": is_problem(one)}
    assert [mark for mark, applies in found.items() if applies] == marks.split()
    kept = [wanted.keeps(one) for wanted in (Wanted(), Wanted(for_person=True), Wanted(problems=True))]
    assert kept == [True, "told" in marks, "problem" in marks]


def test_a_tasks_log_has_its_own_events_alone():
    assert [Wanted(tasks=["t"]).keeps(event("held", name)) for name in ("t", "u", None)] == [True, False, False]


@pytest.mark.parametrize(
    ("one", "is_kept"),
    [
        (event("held"), True),
        (event("held", "t"), False),
        (event("held", repository="acme/web"), False),
        (event("quota", remaining=0), True),
        (event("quota", remaining=1), False),
        (event("trouble", cause="disk", subject="/srv"), True),
        (event("trouble_ended", cause="forge", subject="acme/api"), True),
        (event("trouble", cause="forge", subject="acme/web"), False),
    ],
)
def test_a_person_who_reads_a_repositorys_log_also_sees_what_pauses_its_work(one, is_kept):
    assert Wanted(repositories=["acme/api"], for_person=True).keeps(one) is is_kept
    assert not Wanted(repositories=["acme/api"]).keeps(one)
    assert not Wanted(repositories=[], for_person=True).keeps(one)
