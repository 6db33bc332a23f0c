"""What is logged when a person is needed, and what is sent."""

from datetime import timedelta
from decimal import Decimal

import pytest
from attrs import evolve

from wipgate.policy import Config, Snapshot, from_wire, to_wire
from wipgate.policy._alerts import (
    Concern,
    Outlet,
    Outlets,
    Remembered,
    after_failure,
    after_sending,
    claimed,
    concerns_of,
    is_due,
    unread_requests,
    watched,
    with_outlets,
)
from wipgate.policy._alerts.sending import FailedSending
from wipgate.policy._leases import ProcessId
from wipgate.policy._log import EventKind, News
from wipgate.policy._queue import SeenWork, Selection, Trouble, TroubleCause, WorkRecord
from wipgate.policy._readiness import Breaker, Facts, Reading, case_of
from wipgate.policy._secrets import addresses_in, secrets_in
from wipgate.policy._status import Pause, RecapTask, recap_of
from wipgate.policy._tasks import FromIssue, JobOutcome, LandingStatus, Link, Seen, escalate
from wipgate.policy._tasks.dispatch import JobEnd
from wipgate.policy._tasks.landing import BaseMerge
from wipgate.policy._tasks.task import Closure, Outcome

from support import NOW, records
from support.landing import published
from support.records import task

K = EventKind
STUCK = Concern(K.STUCK, "conflict", "t")
FORGE = Concern(K.TROUBLE, "forge", "acme/api", detail={"problem": "No."}, seen_by="w1")
ENDED = News(K.TROUBLE_ENDED, {"cause": "forge", "subject": "acme/api"})


def at(seconds):
    return NOW + timedelta(seconds=seconds)


def cases_of(*tasks, **facts):
    snapshot = Snapshot.of((each.name, each.repository, True) for each in tasks if each.dispatches)
    facts = Facts(now=NOW, snapshot=snapshot, config=Config(), **facts)
    return [case_of(each, facts, probed=False, queued=True) for each in tasks], facts


def found(*tasks, works=(), **facts):
    concerns = concerns_of(*cases_of(*tasks, **facts), works)
    return [
        (each.kind, each.why, each.subject, each.work, each.detail, each.seconds, each.seen_by) for each in concerns
    ]


def requested(status, detail=None, head="head", merges=(), **fields):
    about = {"pull_request": 7, "url": "url", "head": head, "detail": detail}
    seen = Seen(status=LandingStatus(status), read_at=NOW, since=at(-5), head_since=NOW, **about)
    known = evolve(published(), link=Link("branch", 7), **fields)
    return evolve(known, landing=evolve(known.landing, seen=seen, base_merges=merges))


class Looks:
    """The watch goes through its wire form, as in a store."""

    def __init__(self):
        self.watch = Remembered()

    def __call__(self, seconds, *concerns, tries=None, unread=(), living=("w1",)):
        after, news = watched(self.watch, concerns, at(seconds), tries=tries or {}, unread=unread, living=living)
        self.watch = from_wire(to_wire(after), Remembered).unwrap()
        return news


def test_a_stuck_task_has_its_reason_and_any_code():
    escalated = escalate(task(), code="flaky", now=NOW).unwrap()
    assert found(escalated) == [("stuck", "task_exception", "t", None, {"code": "flaky"}, 0, None)]
    assert found(task()) == []


@pytest.mark.parametrize(
    ("status", "detail", "awaits"),
    [
        ("awaiting_review", None, True),
        ("ready_to_merge", "A person merges it.", True),
        ("ready_to_merge", None, False),
        ("checks_pending", "They run.", False),
    ],
)
def test_a_request_awaits_a_person_unless_wipgate_merges_it(status, detail, awaits):
    expected = ("awaits_person", status, "t", "head", {"pull_request": 7, "url": "url"}, 0, None)
    assert found(requested(status, detail)) == [expected] * awaits


def test_wipgates_own_merge_of_the_base_is_no_new_work():
    merges = (BaseMerge("own", "b", NOW, False), BaseMerge("b", "a", NOW, False))
    assert found(requested("awaiting_review", head="a", merges=merges))[0][3] == "own"


def test_only_a_request_that_cannot_be_read_is_unread():
    assert [unread_requests([each]) for each in (requested("unknown"), requested("draft"), task())] == [
        {"t"},
        set(),
        set(),
    ]


def test_all_that_wait_for_quota_are_one_trouble_after_an_hour():
    spent = [Reading("default", 0, NOW)]
    assert found(task(), task(name="u"), quota=spent) == [("trouble", "quota", None, None, {}, 3600, None)]


def test_the_factorys_troubles_are_open_breakers_and_what_a_living_work_meets():
    troubles = tuple(Trouble(cause, "it", "No.", NOW) for cause in TroubleCause)
    about = {"host": "h", "process": ProcessId("h", 1, 1.0), "lease": "x", "jobs_max": 1, "started_at": NOW}
    record = WorkRecord(name="w1", selection=Selection(), troubles=troubles, **about)
    works = [SeenWork(evolve(record, name="lost"), None, False, 0), SeenWork(record, None, True, 0)]
    breakers = {"a": Breaker(kind="a", paused_at=NOW), "b": Breaker(kind="b")}
    assert found(works=works, breakers=breakers) == [
        ("trouble", "breaker", "a", None, {}, 0, None),
        ("trouble", "forge", "it", None, {"problem": "No."}, 300, "w1"),
        ("trouble", "disk", "it on h", None, {"problem": "No."}, 0, "w1"),
    ]


def test_a_concern_is_logged_once_and_again_after_it_was_gone_or_its_task_was_tried():
    look, news = Looks(), [News(K.STUCK, {"reason": "conflict"}, task="t")]
    assert (look(0, STUCK), look(1, STUCK), look.watch.version) == (news, [], 1)
    assert (look(2), look(3, STUCK), look.watch.version) == ([], news, 3)
    assert [look(4, STUCK, tries={"t": 9}) for _ in range(2)] == [news, []]
    assert (look(5, unread={"t"}), look(6, STUCK, tries={"t": 9})) == ([], [])


def test_a_request_is_logged_with_its_status():
    ready = Concern(K.AWAITS_PERSON, "awaiting_review", "t", "head", detail={"url": "url"})
    assert Looks()(0, ready) == [News(K.AWAITS_PERSON, {"status": "awaiting_review", "url": "url"}, task="t")]


def test_one_that_must_last_begins_anew_after_a_break():
    look, slow = Looks(), Concern(K.TROUBLE, "budget", seconds=60)
    assert [look(0, slow), look(59), look(60, slow), look(119, slow)] == [[]] * 4
    assert look(120, slow) == [News(K.TROUBLE, {"cause": "budget", "subject": None, "since": at(60)})]
    assert look(0, slow) + look(121, slow) == []
    assert look(122) == [News(K.TROUBLE_ENDED, {"cause": "budget", "subject": None})]


def test_a_works_trouble_outlasts_its_restart_and_ends_when_its_witness_says_so():
    look, later = Looks(), {"living": ["w2"]}
    assert look(0, FORGE)[0].detail == {"cause": "forge", "subject": "acme/api", "since": NOW, "problem": "No."}
    assert (look(1, evolve(FORGE, detail={"problem": "Other words."})), look.watch.version) == ([], 1)
    assert look(5000, **later) + look(5599, **later) + look(5700, evolve(FORGE, seen_by="w2"), **later) == []
    assert look(5701, **later) == [ENDED]


def test_it_ends_too_if_no_successor_meets_it():
    look = Looks()
    look(0, FORGE)
    assert [look(seconds, living=()) for seconds in (1, 600, 601)] == [[], [], [ENDED]]


def failing(after, seconds):
    return Outlet(after, failure=FailedSending("No.", NOW, at(seconds)))


def test_a_new_address_begins_at_the_end_or_where_one_that_fails_and_is_not_named_has_stopped():
    known = Outlets({"idle": Outlet(1), "own": failing(2, 0), "other": failing(3, 1), "later": failing(4, 1)})
    assert with_outlets(Outlets(), ["new"], 9, NOW) == Outlets({"new": Outlet(9)})
    assert with_outlets(known, ["own", "new"], 9, at(7 * 86_400)) == known.having("new", Outlet(3))
    kept = {"idle": Outlet(1), "own": failing(2, 0), "new": Outlet(9)}
    assert with_outlets(known, ["own", "new"], 9, at(7 * 86_400 + 1)) == Outlets(kept)


@pytest.mark.parametrize(
    ("outlet", "begins", "ends"),
    [(Outlet(0), 0, 60), (failing(0, 0), 0, 5), (failing(0, 40), 40, 80), (failing(0, 900), 900, 1200)],
)
def test_an_alert_waits_for_its_minute_and_a_failing_address_for_longer_and_longer(outlet, begins, ends):
    oldest = News(K.STUCK, {}).event(NOW, None)
    times = (begins - 1, begins, ends - 1, ends)
    assert [is_due(outlet, oldest, at(each), flush=False) for each in times] == [True, False, False, True]
    assert is_due(outlet, oldest, at(begins), flush=True)


def test_only_one_sends_at_a_time_and_only_what_is_still_unsent():
    assert claimed(Outlet(3), 3, "ours", is_leased=None) == Outlet(3, "ours")
    assert claimed(Outlet(4), 3, "ours", is_leased=False) is None
    theirs = Outlet(3, "theirs")
    answers = [claimed(theirs, 3, "ours", is_leased=each) for each in (True, None, False)]
    assert answers == [None, None, Outlet(3, "ours")]


def test_only_an_arrival_moves_the_place():
    assert after_failure(Outlet(3, "ours"), "No.", NOW) == failing(3, 0)
    assert after_failure(failing(3, 0), "No.", at(9)) == failing(3, 9)
    assert [after_sending(evolve(failing(3, 0), lease="ours"), each) for each in (7, 2)] == [Outlet(7), Outlet(3)]


def test_addresses_as_people_write_them():
    text = "\ufeff# ours\r\na://x/#room,b://y?to=c,d; a://x/#room\n\tc://z,  # old://gone\n"
    assert addresses_in(text) == ["a://x/#room", "b://y?to=c,d", "c://z"]
    assert secrets_in({"WIPGATE_NOTIFY": "ntfy://one ntfy://two"}) >= {"ntfy://one", "ntfy://two"}
    assert not secrets_in({"OTHER": "ntfy://one"})


def recap(closed=(), open_tasks=(), told=()):
    """Of the last 100 seconds. `told` has each event's second, kind, detail and what else it is about."""
    events = [
        evolve(News(K(kind), detail, **dict(*about)).event(at(seconds), None), seq=number)
        for number, (seconds, kind, detail, *about) in enumerate(told)
    ]
    return recap_of(closed, cases_of(*open_tasks)[0], events[::-1], at(-100), NOW, at(-7))


def test_the_recap_has_each_life_that_ended_in_the_period_and_what_awaits_a_person():
    def closed(name, outcome, seconds, **fields):
        return task(name=name, closures=(Closure(Outcome(outcome), at(seconds)),), **fields)

    again = task(name="again", earlier=(closed("again", "abandoned", -3, link=Link("b", 4)),))
    ended = [closed("a", "merged", 0), closed("b", "merged", -100), closed("c", "merged", -101), again]
    told = recap([*ended, closed("d", "merged", 1)], [requested("awaiting_review"), task(name="u")])
    assert ([each.task for each in told.merged], told.since, told.known_since) == (["b", "a"], at(-100), at(-7))
    about = {"repository": "acme/api", "cost": None, "cause": None}
    assert told.abandoned == (
        RecapTask(task="again", at=at(-3), status=None, pull_request=4, url=None, jobs_without_cost=0, **about),
    )
    assert told.awaiting == (
        RecapTask(
            task="t", at=at(-5), status="awaiting_review", pull_request=7, url="url", jobs_without_cost=1, **about
        ),
    )


def test_a_tasks_cost_says_how_many_jobs_it_lacks_and_its_link_is_that_of_its_present_request():
    known = requested("draft", closures=(Closure(Outcome.MERGED, NOW),))
    job = known.dispatches[0]
    deferred = evolve(job, end=JobEnd(JobOutcome.DEFERRED, at(-50)))
    jobs = (
        job,
        deferred,
        records.job("developer", "not_sent"),
        evolve(job, cost=Decimal("0.1")),
        evolve(job, cost=Decimal("0.2"), partial=True),
    )
    jobs = tuple(evolve(each, at=at(-number)) for number, each in enumerate(jobs, 1))
    (told,) = recap([evolve(known, dispatches=jobs, link=Link("branch", 8))]).merged
    assert (told.cost, told.jobs_without_cost, told.pull_request, told.url) == (Decimal("0.3"), 2, 8, None)
    issue = FromIssue(number=1, url="issue", label="agent", labelling="1", text="", noted_at=NOW)
    links = [Link("branch", 7), Link("branch", 8)]
    closed = [evolve(known, dispatches=(), issue=issue, link=link) for link in links]
    assert [each.url for each in recap(closed).merged] == ["url", "issue"]


def test_the_pauses_that_reach_into_the_period():
    def hold(name=None, until=None):
        return {"reason": "Wait.", "name": name, "until": until and at(until)}

    trouble = {"cause": "forge", "subject": "acme/api", "since": at(-45), "problem": "No."}
    told = [
        (-1000, "quota", {"kind": "old", "remaining": 0}, {}),
        (-900, "held", hold("gone", -100)),
        (-800, "held", hold()),
        (-700, "held", hold("timed", -90), {"repository": "acme/api"}),
        (-90, "held", hold("timed", 5), {"repository": "acme/api"}),
        (-85, "held", hold(), {"task": "t"}),
        (-84, "held", hold(), {"task": "closed since"}),
        (-80, "resumed", hold()),
        (-70, "breaker_opened", {"worker_kind": "quick"}),
        (-69, "trouble", {"cause": "breaker", "subject": "quick", "since": at(-69)}),
        (-65, "breaker_opened", {"worker_kind": "quick"}),
        (-60, "breaker_closed", {"worker_kind": "quick"}),
        (-55, "quota", {"kind": "deep", "remaining": 0, "until": at(500)}),
        (-50, "quota", {"kind": "deep", "remaining": 9}),
        (-40, "trouble", trouble),
        (-30, "trouble_ended", {"cause": "forge", "subject": "acme/api"}),
        (1, "resumed", hold(), {"task": "t"}),
    ]
    assert recap(open_tasks=[task()], told=told).pauses == (
        Pause("quota", "old", None, at(-1000), at(-100) + timedelta(microseconds=1)),
        Pause("hold", None, "Wait.", at(-800), at(-80)),
        Pause("hold", "acme/api", "Wait.", at(-700), at(-90)),
        Pause("hold", "acme/api", "Wait.", at(-90), None),
        Pause("hold", "t", "Wait.", at(-85), None),
        Pause("breaker", "quick", None, at(-70), at(-60)),
        Pause("quota", "deep", None, at(-55), at(-50)),
        Pause("forge", "acme/api", "No.", at(-45), at(-30)),
    )


def test_a_lost_job_gets_a_minute_to_be_cleared_up():
    lost = task(records.job("developer", "applied", attendance=records.QUEUED))
    assert found(lost, free_leases={"lease"}) == [("stuck", "worker_lost", "t", None, {}, 60, None)]
