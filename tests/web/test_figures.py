"""What the status says of quota and of the last week, the search's rule, and the escaping of others' text."""

from datetime import timedelta
from decimal import localcontext

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wipgate.adapters._gate.search import search_tasks
from wipgate.adapters._messages.text import printable
from wipgate.adapters._store import browsing, events
from wipgate.adapters._web.dashboard import Dashboard
from wipgate.policy._log import Event, EventKind
from wipgate.policy._readiness import Situation, State
from wipgate.policy._status import (
    OPEN_STATES,
    PAGE_ROWS,
    Listed,
    Match,
    Search,
    activity_of,
    find_tasks,
    findings_of,
    parse_search,
)
from wipgate.policy._tasks import Task

from support import NOW, limits


def figures(period):
    return period.merged, period.abandoned, period.failed, period.cost and str(period.cost), period.tokens


def test_each_job_and_each_task_counts_once_by_its_last_word(shift, cli):
    gate, clock = shift.gate, shift.clock
    assert figures(gate.status().activity.week) == (0, 0, 0, None, None)
    for name, hours in [("too-old", 24), ("old", 6 * 24), ("new", 2)]:
        shift.admit(name)
        shift.fail()
        shift.delay()
        with gate.job() as job:
            gate.spend(job.dispatch, cost="0.1")
            gate.spend(job.dispatch, cost="0.35", tokens=7)
        gate.close_task(name, outcome="merged")
        clock.advance(hours=hours)
    shift.admit('"kind":"closed"')
    gate.close_task('"kind":"closed"', outcome="abandoned")
    clock.advance(seconds=1)

    found = gate.status().activity
    assert (figures(found.day), figures(found.week)) == ((1, 1, 1, "0.35", 7), (2, 1, 2, "0.7", 14))
    assert [day.merged for day in found.days] == [1, 0, 0, 0, 0, 0, 1]
    assert [(hour.merged, hour.abandoned) for hour in found.hours[-3:]] == [(1, 0), (0, 0), (0, 1)]
    assert (found.hours[-2].until, found.known_since) == (clock.now - timedelta(hours=1), None)
    assert figures(gate.status(now=clock.now - timedelta(hours=1)).activity.day) == (1, 0, 1, "0.35", 7)
    at = ("--now", clock.now.isoformat())
    spent = "cost 0.70 (2 jobs with no figure), 14 tokens (2 jobs with no figure)"
    assert f"Last 7 days: 2 merged, 1 abandoned, 2 failed jobs, {spent}." in cli("status", *at).out
    assert cli("status", "--json", *at).json["activity"]["day"]["cost"] == "0.35"


def event(kind, detail, job=None):
    return Event(
        seq=1, at=NOW, kind=EventKind(kind), task="t", repository=None, dispatch=job, actor=None, detail=detail
    )


ABANDONED, MERGED = (("closed", {"outcome": outcome}) for outcome in ("abandoned", "merged"))
TAKEN_BACK, AFRESH = ("reopened", {"afresh": False, "corrected": True}), ("reopened", {"afresh": True})


@pytest.mark.parametrize(
    ("story", "counts"),
    [
        ([ABANDONED, TAKEN_BACK], (0, 0)),
        ([ABANDONED, TAKEN_BACK, MERGED], (1, 0)),
        ([ABANDONED, TAKEN_BACK, ABANDONED], (0, 1)),
        ([MERGED, AFRESH, ABANDONED, TAKEN_BACK], (1, 0)),
        ([ABANDONED, AFRESH], (0, 1)),
    ],
)
def test_a_closure_that_was_taken_back_is_not_counted(story, counts):
    told = [event(*each) for each in story]
    assert figures(activity_of(reversed(told), NOW).day)[:2] == counts


def test_spending_is_exact_in_any_decimal_context():
    told = [event("spent", {"cost": "1234.000000001"}, job) for job in "ab"]
    with localcontext(prec=2):
        assert str(activity_of(told, NOW).day.cost) == "2468.000000002"


def test_a_log_that_is_too_long_says_how_far_it_was_read(shift, monkeypatch):
    for name in "abcd":
        shift.clock.advance(hours=1)
        shift.admit(name)
        shift.gate.close_task(name, outcome="abandoned")
    monkeypatch.setattr(events, "BATCH", 2)
    monkeypatch.setattr(browsing, "EVENTS_READ_MAX", 4)
    status = shift.gate.status()
    assert (status.activity.week.abandoned, status.activity.known_since) == (2, NOW + timedelta(hours=3))
    assert "is not counted" in Dashboard(shift.gate.show).overview(status).html
    shift.clock.advance(days=7)
    assert shift.gate.status().activity.known_since is None


def test_quota_is_shown_for_the_whole_account_with_its_time_of_relief(shift, cli):
    gate, shared = shift.gate, {"window_group": "one"}
    roster = [{"name": "a", **shared}, {"name": "b", **shared}, {"name": "c"}, {"name": "unread"}]
    gate.configure(limits(worker_kinds=roster), allow_removal=True)
    gate.quota("a", remaining=0, until=timedelta(hours=2))
    gate.quota("b", remaining=9)
    gate.quota("c", remaining=1500)

    def quota():
        return [(each.worker_kind, each.remaining, each.relief_at) for each in gate.status().quota]

    back = NOW + timedelta(hours=2)
    assert quota() == [("a", 0, back), ("b", 0, back), ("c", 1500, None)]
    text = " ".join(cli("status", "--now", NOW.isoformat()).out.split())
    assert f"b used up {NOW.astimezone().isoformat()} {back.astimezone().isoformat()} c 1,500 left" in text
    shift.clock.advance(hours=1)
    assert quota() == [("a", 0, back), ("b", 0, back)]


@pytest.mark.sqlite_only
def test_the_verdict_is_the_gravest_that_is_true(shift):
    gate, seen = shift.gate, []
    for change in [
        lambda: None,
        lambda: shift.admit("a", "b"),
        lambda: gate.start("a"),
        lambda: gate.quota("quick", remaining=0),
        lambda: gate.hold(reason="A release"),
        lambda: gate.escalate("a", code="unclear"),
    ]:
        change()
        seen.append(" ".join(findings_of(gate.status())))
    assert seen == ["idle", "waiting", "working", "rationed", "held", "stuck held"]


@pytest.mark.sqlite_only
def test_the_text_does_not_begin_with_a_blank_line(gate, cli):
    gate.configure(limits())
    with gate.supervise():
        pass
    assert cli("status").out.startswith(
        "The factory is idle. Nothing runs, and nothing waits.\nNot alive: 1 executor.\n"
    )


@settings(max_examples=40)
@given(
    st.randoms(use_true_random=True),
    st.sampled_from([0, 49, 50, 51, 700]),
    st.sampled_from(["", "API", "acme/"]),
    st.none() | st.sampled_from(State),
)
def test_the_pages_of_a_search_have_each_match_once(chance, count, repository, state):
    states = {f"{chance.choice(['a', 'Ab', 'b', 'c%'])}-{n}": chance.choice(list(State)) for n in range(count)}
    listed = [
        Listed(key, chance.choice(["acme/api", "acme/web", None]), its is State.LANDING, its in OPEN_STATES)
        for key, its in states.items()
    ]

    def page(number):
        def judge(names):
            return [Match(Task(each), Situation(states[each])) for each in names]

        return find_tasks(Search("", repository, state, number), listed, judge, NOW)

    pages = [page(1)]
    while pages[-1].has_more:
        assert len(pages[-1].matches) == PAGE_ROWS
        pages.append(page(len(pages) + 1))
    wanted = [
        each.name
        for each in listed
        if repository.lower() in (each.repository or "") and state in (None, states[each.name])
    ]
    assert sorted(match.task.name for each in pages for match in each.matches) == sorted(wanted)
    assert (pages[-1].total, bool(pages[-1].matches)) == (len(wanted), bool(wanted))


@pytest.mark.sqlite_only
def test_a_name_is_found_as_written_and_as_shown_and_has_no_wildcards(shift):
    shift.admit("a\u202eb", "a\\b", "a_b", "a%b")
    wanted = {
        "a\u202eb": ["a\u202eb"],
        "a\\u202Eb": ["a\u202eb"],
        "a\\b": ["a\\b"],
        "_": ["a_b"],
        "%": ["a%b"],
        "202": [],
    }
    for text, names in wanted.items():
        assert [match.task.name for match in search_tasks(shift.gate._store, Search(text)).matches] == names


@given(st.text(), st.text(), st.sampled_from(["", "stuck", "x"]), st.text("0129-\u0663 ", max_size=5))
def test_any_search_is_taken_or_refused_in_words(name, repository, state, page):
    found = parse_search(name, repository, state, page)
    if search := found.value_or(None):
        assert (search.name, search.page >= 1) == (name.strip(), True)
    else:
        assert found.failure().code in ("invalid_search", "invalid_page")


@pytest.mark.parametrize(
    "text",
    [
        "API\u200c\u0647\u0627",
        "\u0d05\u0d35\u0d28\u0d4d\u200d",
        "\U0001f3f3\ufe0f\u200d\U0001f308 \U0001f469\U0001f3fd\u200d\U0001f680 \U0001fae9",
        "\U0001f3f4\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f",
    ],
)
def test_plain_spelling_is_shown_as_written(text):
    assert printable(text) == text


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("a\u200cb\u200b\x1b\x85\u2066\xa0\u3164", r"a\u200cb\u200b\x1b\x85\u2066\xa0\u3164"),
        ("\u0645\u200c\u200c", "\u0645\u200c\\u200c"),
        ("\U0001f469\u200da", "\U0001f469\\u200da"),
        ("\U0001f3f4\U000e0068\U000e007f", "\U0001f3f4\\U000e0068\\U000e007f"),
    ],
)
def test_what_could_deceive_is_spelled_out(text, shown):
    assert printable(text) == printable(shown) == shown
