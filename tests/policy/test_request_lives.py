"""Requests as people use them: closed, reopened, replaced, retargeted, renamed and stacked."""

import random
from collections import Counter
from datetime import timedelta

import pytest
from attrs import evolve

from wipgate.policy._budgets.charges import since_opened
from wipgate.policy._history.from_records import spans_of_task
from wipgate.policy._leases import ProcessId
from wipgate.policy._log import news_of
from wipgate.policy._sync import Finding, Found, PullRequest, Survey, follow_up, match, watch
from wipgate.policy._tasks import (
    Attendance,
    Inputs,
    JobEnd,
    JobOutcome,
    Link,
    Profile,
    admit,
    close,
    jobs_out,
    open_roles,
    summarize,
)
from wipgate.policy._update import Update

from support import NOW
from support.records import BEFORE, changed, ended, entered, job, task

WEEK = timedelta(days=7)


class World:
    """A repository, and a started task for each of `branches`. Each step takes a minute."""

    def __init__(self, *branches):
        self.tasks = {name: task(ended(), name=name, link=Link(name)) for name in branches}
        self.requests, self.now, self.log = {}, NOW, []

    def open(self, branch, base="main", *, draft=False):
        number, at = len(self.requests) + 1, self._tick()
        times = {"created_at": at, "updated_at": at, "merged_at": None, "closed_at": None}
        self.requests[number] = PullRequest(
            number=number, branch=branch, base=base, fork=False, draft=draft, title="Work", **times
        )
        return number

    def edit(self, number, **changes):
        self.requests[number] = evolve(self.requests[number], **changes)
        return number

    def close(self, number):
        return self.edit(number, closed_at=self._tick())

    def reopen(self, number):
        return self.edit(number, closed_at=None)

    def merge(self, number):
        return self.edit(number, closed_at=(at := self._tick()), merged_at=at)

    def close_by_hand(self, name, outcome):
        self.tasks[name] = close(self.tasks[name], outcome=outcome, now=self._tick()).unwrap()

    def sync(self, *bases, **facts):
        """What was found, by task."""
        now, found = self._tick(), {}
        survey = Survey(self.requests.values(), {"main", *bases}, self.tasks.values())
        for name, before in list(self.tasks.items()):
            if watched := watch(before, now):
                self.tasks[name], followed = follow_up(before, watched, match(before, survey), now=now, **facts)
                self.log += [(each.kind, each.detail) for each in news_of(Update(name, before, self.tasks[name]), now)]
                found[name] = followed.found
        return found

    def fates(self):
        summaries = {name: summarize(each) for name, each in self.tasks.items()}
        return {name: each.outcome or (each.in_flight and "in flight") for name, each in summaries.items()}

    def _tick(self):
        self.now += timedelta(minutes=1)
        return self.now


def stack_of_three():
    """c is merged into b, and b into a, whose request is #1."""
    world = World("a", "b", "c")
    world.open("a")
    middle = world.open("b", "a")
    world.merge(world.open("c", "b"))
    world.merge(middle)
    return world


@pytest.mark.parametrize(("end", "outcome"), [(World.merge, "merged"), (World.close, "abandoned")])
def test_a_stack_shares_the_fate_of_the_request_that_carries_it(end, outcome):
    world = stack_of_three()
    assert world.sync() == {"a": "open", "b": "stacked", "c": "stacked"}
    assert all(summarize(each).integration for each in world.tasks.values())
    end(world, 1)
    world.sync()
    assert world.fates() == dict.fromkeys("abc", outcome)


def test_a_named_base_has_landed_whatever_carries_it():
    assert stack_of_three().sync("a") == {"a": "open", "b": "merged", "c": "merged"}


@pytest.mark.parametrize(("then", "found"), [("open", "stacked"), ("ended", "merged"), ("opened later", "merged")])
def test_the_branch_of_no_task_carries_work_only_if_its_request_was_open_at_the_merge(then, found):
    world = World("a")
    if then != "opened later":
        world.open("feature")
    if then == "ended":
        world.close(1)
    world.merge(world.open("a", "feature"))
    if then == "opened later":
        world.open("feature")
    assert world.sync() == {"a": found}


def test_a_request_from_a_fork_carries_nothing():
    world = World("a")
    world.edit(world.open("develop"), fork=True)
    world.merge(world.open("a", "develop"))
    assert world.sync() == {"a": "merged"}


@pytest.mark.parametrize("outcome", ["merged", "abandoned"])
def test_work_on_the_branch_of_a_task_with_no_request_follows_that_task(outcome):
    world = World("a", "b")
    world.merge(world.open("b", "a"))
    assert world.sync() == {"a": "none", "b": "stacked"}
    world.close_by_hand("a", outcome)
    world.sync()
    assert world.fates()["b"] == outcome


def test_stacked_work_has_not_landed_just_because_its_base_is_no_tasks_branch_any_more():
    world = World("a", "b")
    world.merge(world.open("b", "a"))
    world.sync()
    world.tasks["a"] = evolve(world.tasks["a"], link=None)
    assert world.sync() == {"b": "stacked"}
    world.merge(world.open("a"))
    assert world.sync() == {"b": "merged"}


def test_two_branches_that_were_merged_into_each_other_have_not_landed():
    world = World("a", "b")
    for number in (world.open("a", "b"), world.open("b", "a")):
        world.merge(number)
    assert world.sync() == {"a": "stacked", "b": "stacked"}


def test_a_renamed_branch_is_followed_also_as_a_carrier_and_into_its_next_request():
    world = stack_of_three()
    world.sync()
    world.edit(1, branch="new")
    assert world.sync() == {"a": "open", "b": "stacked", "c": "stacked"}
    world.close(1)
    world.merge(world.open("new"))
    assert world.sync() == dict.fromkeys("abc", "merged")


def test_another_branch_forgets_the_request():
    world = World("a")
    world.open("a")
    world.sync()
    world.tasks["a"] = evolve(world.tasks["a"], link=Link("other"))
    assert world.sync() == {"a": "none"}


def abandoned(**fields):
    world = World("a")
    world.tasks["a"] = evolve(world.tasks["a"], **fields)
    world.close(world.open("a"))
    world.sync()
    assert world.fates() == {"a": "abandoned"}
    world.log.clear()
    return world


@pytest.mark.parametrize(("later", "fate"), [(WEEK - timedelta(minutes=1), "in flight"), (WEEK, "abandoned")])
def test_an_abandonment_is_corrected_for_a_week(later, fate):
    world = abandoned()
    world.reopen(1)
    world.now += later
    world.sync()
    assert world.fates() == {"a": fate}


def test_each_correction_is_logged_once_and_merged_is_final():
    world = abandoned()
    for step in (World.reopen, World.close, World.merge, World.reopen):
        step(world, 1)
        world.sync()
        world.sync()
    assert world.log == [
        ("recorded", {"role": "reviewer#pull-request", "fix_round": 0}),
        ("reopened", {"afresh": False, "corrected": True}),
        ("closed", {"outcome": "abandoned", "provisional": True, "cause": "request_closed"}),
        ("closed", {"outcome": "merged", "corrected": True}),
    ]
    assert watch(world.tasks["a"], world.now) is None


def test_a_revived_task_comes_under_the_revision_in_force_and_its_history_has_the_gap():
    world = abandoned(started_under=1)
    closed = world.now
    world.reopen(1)
    world.sync(revision=3)
    assert world.tasks["a"].started_under == 3
    spans = [(each.started_at, each.closed_at) for each in spans_of_task(world.tasks["a"])]
    assert spans == [(BEFORE, closed), (world.now, None)]


@pytest.mark.parametrize("synced", [True, False])
def test_a_persons_close_stands_even_if_it_only_repeats_syncs(synced):
    world = abandoned() if synced else World("a")
    world.close_by_hand("a", "abandoned")
    once = world.tasks["a"]
    world.close_by_hand("a", "abandoned")
    world.merge(world.open("a"))
    assert (world.sync(), world.tasks["a"]) == ({}, once)


@pytest.mark.parametrize(
    ("fields", "role"),
    [
        ({"dispatches": (job(lost_at=BEFORE),)}, "developer"),
        (
            {"admissions": task(inputs=Inputs(profile=Profile.BOUNDED)).admissions, "moves": (entered("verify"),)},
            "reviewer",
        ),
    ],
)
def test_a_correction_creates_no_job_until_the_task_is_admitted_again(fields, role):
    world = abandoned(**fields)
    world.reopen(1)
    world.sync()
    assert (world.fates(), open_roles(world.tasks["a"])) == ({"a": "in flight"}, [])
    assert open_roles(admit(world.tasks["a"], repository=None, now=world.now, again=True).unwrap()) == [role]


def test_a_job_that_the_closure_ended_is_not_out_again_and_still_counts_against_its_tasks_budget():
    world = abandoned(dispatches=(one := job(tracked=True),))
    world.reopen(1)
    world.sync()
    assert jobs_out(world.tasks["a"]) == []
    assert [(each.id, each.out) for each in since_opened(world.tasks["a"])] == [(one.id, False)]


RUNNING = job(attendance=Attendance(lease="lease", wrapper=ProcessId("host", 1, 0.0)))


@pytest.mark.parametrize(
    ("one", "free_leases", "fate"),
    [
        (RUNNING, (), "in flight"),
        (RUNNING, ["lease"], "abandoned"),
        (job(attendance=evolve(RUNNING.attendance, lease=None)), (), "in flight"),
        (job(deadline=NOW + WEEK), (), "in flight"),
        (job(deadline=NOW), (), "abandoned"),
        (ended(deadline=NOW + WEEK), (), "abandoned"),
        (job(), (), "abandoned"),
    ],
    ids=["leased", "lost", "wrapped with no lease", "before its deadline", "overdue", "reported", "never heard of"],
)
def test_a_task_is_not_abandoned_while_its_job_runs(one, free_leases, fate):
    world = World("a")
    world.tasks["a"] = evolve(world.tasks["a"], dispatches=(one,))
    world.close(world.open("a"))
    assert (world.sync(free_leases=free_leases), world.fates()) == ({"a": "closed"}, {"a": fate})


def test_nor_on_what_was_read_before_its_job_ended():
    running = task(RUNNING, link=Link("a"))
    done = evolve(running, dispatches=(changed(RUNNING, end=JobEnd(JobOutcome.SUCCEEDED, NOW)),))
    after, followed = follow_up(done, watch(running, NOW), Finding(Found.CLOSED, (1,)), now=NOW)
    assert (after, followed.found) == (done, "outdated")


def lived(seed, *, syncs):
    """The same life for a seed, whatever the `syncs`: a chance of one before each step."""
    chance, moments = random.Random(seed), random.Random(f"{seed} {syncs}")
    world, branches, for_good = World("a", "b", "c"), ["a", "b", "c", "feature"], set()
    if chance.random() < 0.3:
        world.tasks["a"] = evolve(world.tasks["a"], link=Link(None, world.open("a")))
    for step in range(chance.randrange(1, 20)):
        if moments.random() < syncs:
            world.sync()
        world.now = NOW + timedelta(hours=8 * (step + 1))
        unmerged = [each for each in world.requests.values() if not each.merged_at and each.number not in for_good]
        request = chance.choice(unmerged) if unmerged and chance.random() < 0.7 else None
        head = request.branch if request else chance.choice(branches)
        base = chance.choice(["main", *(each for each in branches if each != head)])
        if request is None:
            world.open(head, base, draft=chance.random() < 0.2)
        elif request.closed_at:
            world.reopen(request.number)
        elif (action := chance.choice(["close", "close", "merge", "merge", "edit"])) == "edit":
            world.edit(request.number, base=base, draft=not request.draft)
        else:
            getattr(world, action)(request.number)
            if action == "merge":
                for_good |= untraceable(world, request.base)
    return world, world.sync()


def untraceable(world, base):
    """A forge keeps no trace of a reopening, so a request that was closed at a merge would then seem to have been open.

    That matters where no task stood for its branch. The manual names this limit.
    """
    heads = [each for each in world.requests.values() if each.branch == base]
    is_spoken_for = base in world.tasks and not any(each.merged_at for each in heads)
    return set() if is_spoken_for else {each.number for each in heads if each.closed_at}


def test_the_last_sync_gives_the_same_result_however_many_came_before():
    met = Counter()
    for seed in range(300):
        once, found = lived(seed, syncs=0)
        met.update(found.values())
        for syncs in (0.3, 1):
            often, last = lived(seed, syncs=syncs)
            assert often.requests == once.requests
            assert often.now - NOW < WEEK
            assert often.fates() == once.fates(), (seed, syncs)
            # Only a task that was merged earlier is not looked at.
            assert dict.fromkeys(found, "merged") | last == found, (seed, syncs)
            assert all(summarize(often.tasks[each]).integration for each in last if last[each] in ("open", "stacked"))
            met.update(f"corrected: {kind}" for kind, detail in often.log if detail.get("corrected"))
    findings = {"none", "draft", "open", "stacked", "merged", "closed", "ambiguous"}
    assert {each for each in met if met[each] >= 10} == findings | {"corrected: closed", "corrected: reopened"}
