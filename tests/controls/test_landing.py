"""What the views tell of a request. The rule is given readings here, so that hours can pass."""

from datetime import UTC, datetime, timedelta

import pytest
from attrs import evolve
from returns.result import Success

from wipgate.adapters import Gate
from wipgate.adapters._gate.writing import change_known
from wipgate.adapters._store import revisions, tasks, texts
from wipgate.adapters._web.metrics import metrics
from wipgate.adapters.testing import Clock
from wipgate.policy import landing as rule
from wipgate.policy.landing import CheckRun, CheckState, Comparison, Reading, Request, Review, ReviewState

from support import limits
from support.remedies import assert_same_remedies
from support.workshop import Shop

pytestmark = pytest.mark.sqlite_only

HEAD, URL = "c0ffee" * 6 + "c0de", "https://forge.example/acme/api/pulls/7"
PASSED, FAILED, RUNNING = ((CheckRun("test", CheckState(each)),) for each in ("passed", "failed", "running"))
GREEN = Request(number=7, url=URL, head=HEAD, base="main", conflict=False, checks=PASSED, reviews=(), comments=())
OBJECTION = Review(
    id="1",
    author="ann",
    writer=True,
    state=ReviewState.CHANGES_REQUESTED,
    head=HEAD,
    at=datetime(2020, 1, 1, tzinfo=UTC),
)
FRESH, BEHIND = Comparison(base_head="b", merge_base="b"), Comparison(base_head="c", merge_base="b")
MERGING = {"merge": "green", "checks": ["test"]}


class Desk:
    """Its clock begins two hours behind, so the commands see what it reads at first as that old."""

    def __init__(self, gate, clock):
        self.gate, self.clock = gate, clock

    def configure(self, **landing):
        self.gate.configure(limits(9, 9, task_landing=landing))

    def work(self, task="t", verdict="pass"):
        with self.gate.dispatch(task) as step:
            pass
        self.gate.report(step.dispatch, text="Done.", verdict=verdict)
        self.clock.advance(seconds=1)

    def open(self, task="t", number=7):
        self.gate.admit(task, repository="acme/api", pull_request=number)
        self.work(task)

    def change(self, change, task="t"):
        change_known(self.gate._store, task, lambda known, at: Success(change(known, at)))

    def read(self, git=FRESH, base=PASSED, **requests):
        with self.gate._store.read() as transaction:
            known, settings = tasks.in_flight(transaction), revisions.current(transaction).task_landing
        answers, known = {}, list(known)
        while True:
            plans = rule.decide(known, Reading(self.clock(), requests, answers), settings, now=self.clock())
            if not (asked := [each for plan in plans for each in plan.questions]):
                break
            answers |= {each: git if isinstance(each, rule.Compare) else base for each in asked}
        for plan in plans:
            self.change(lambda _, at, plan=plan: _keeping_feedback(plan, at), plan.task.name)

    def state(self, task="t"):
        found = self.gate.show(task)
        return found.state, found.reason


def _keeping_feedback(plan, at):
    for each in plan.actions:
        if isinstance(each, rule.Repair):
            texts.put(at.transaction, each.feedback)
    return plan.task


@pytest.fixture
def desk(store):
    with Gate.open(store, clock=(clock := Clock(datetime.now(UTC) - timedelta(hours=2, minutes=1)))) as gate:
        (desk := Desk(gate, clock)).configure()
        desk.open()
        yield desk


def test_every_view_tells_what_is_in_the_way(desk, gate, cli):
    desk.read(t=evolve(GREEN, checks=FAILED))
    at = desk.clock().isoformat()
    expected = {
        "status": "checks_failed",
        "pull_request": 7,
        "url": URL,
        "head": HEAD,
        "read_at": at,
        "since": at,
        "failing_checks": ["test"],
        "conflicts": [],
        "waits_for": None,
        "detail": None,
        "checks": {"test": "failed"},
        "reviews": {},
    }
    assert cli("show", "t", "--json").json["landing"] == expected
    assert cli("explain", "t", "--json").json["landing"] == expected
    assert cli("status", "--json").json["tasks"]["holders"][0]["landing"] == expected
    for view in (["show", "t"], ["explain", "t"], ["status"]):
        assert "a check has failed (test)" in cli(*view).out
    assert 'wipgate_pull_requests{status="checks_failed"} 1.0' in metrics(gate.status())
    assert 'wipgate_pull_requests{status="conflict"} 0.0' in metrics(gate.status())


@pytest.mark.parametrize(
    ("reason", "request_", "more", "at_once"),
    [
        ("conflict", evolve(GREEN, conflict=True), {"git": evolve(BEHIND, conflicts=("a.py",))}, True),
        ("changes_requested", evolve(GREEN, reviews=(OBJECTION,)), {}, True),
        ("checks_failed", evolve(GREEN, checks=FAILED), {}, True),
        ("base_failing", evolve(GREEN, checks=FAILED), {"base": FAILED}, False),
        ("unknown", evolve(GREEN, checks=None, problem="The token may not."), {}, False),
        ("checks_pending", evolve(GREEN, checks=RUNNING), {}, False),
    ],
)
def test_a_request_that_nothing_will_mend_is_stuck_until_it_is(desk, gate, cli, reason, request_, more, at_once):
    desk.configure(checks=["test"])
    desk.read(t=request_, **more)
    desk.clock.advance(minutes=119)
    assert desk.state() == (("stuck", reason) if at_once else ("landing", None))
    desk.clock.advance(minutes=1)
    assert desk.state() == ("stuck", reason)
    assert gate.show("t").next == ()
    assert_same_remedies(gate, cli)
    desk.read(t=GREEN)
    assert desk.state() == ("landing", None)


def test_feedback_moves_it_and_what_was_seen_before_its_job_does_not_count(desk):
    desk.read(t=evolve(GREEN, checks=FAILED))
    desk.gate.retry("t", feedback="Mend the test.")
    assert desk.state() == ("waiting", None)
    desk.clock.advance(seconds=1)
    desk.work()
    assert desk.state() == ("landing", None)


def test_without_a_workspace_or_the_section_it_is_only_shown(desk, gate):
    gate.configure(limits(9, 9), allow_removal=True)
    desk.read(t=evolve(GREEN, checks=FAILED))
    assert (gate.show("t").state, gate.show("t").landing.status) == ("landing", "checks_failed")


def test_a_task_that_is_closed_or_linked_anew_shows_nothing_of_its_old_request(desk, gate):
    desk.open("u", 8)
    desk.read(t=evolve(GREEN, checks=FAILED), u=evolve(GREEN, number=8))
    gate.admit("t", pull_request=9)
    gate.close_task("u", outcome="merged")
    assert (desk.state(), gate.show("t").landing, gate.show("u").landing) == (("landing", None), None, None)


def refuse_it(desk):
    for _ in range(3):
        desk.change(lambda task, at: rule.note_refused(task, HEAD, "The branch is locked.", now=at.now))
        desk.clock.advance(minutes=1)
    return FRESH


def outrun_it(desk):
    for old, new in zip("12345", [*"2345", HEAD], strict=True):
        update = rule.UpdateBranch(old, "b", in_line=True)
        desk.change(lambda task, at, update=update, new=new: rule.note_update(task, update, new, now=at.now))
    return BEHIND


@pytest.mark.parametrize(
    ("reason", "cause", "events"),
    [("merge_refused", refuse_it, ["merge_refused"]), ("base_moving", outrun_it, 5 * ["base_merged"])],
)
def test_a_merge_that_keeps_failing_is_tried_again_by_the_command_that_is_offered(
    desk, gate, cli, reason, cause, events
):
    desk.configure(**MERGING)
    after = gate.events().next_after
    desk.read(git := cause(desk), t=GREEN)
    assert (desk.state(), gate.show("t").next) == (("stuck", reason), ("wipgate retry t",))
    assert [each.kind for each in gate.events(after=after)] == [*events, "landing", "obstructed"]
    assert_same_remedies(gate, cli)
    assert cli("retry", "t").status == 0
    assert gate.events().events[-1].kind == "retried"
    desk.read(git, t=GREEN)
    assert desk.state() == ("landing", None)


def test_explain_names_the_task_whose_turn_it_is(desk, gate, cli):
    desk.configure(**MERGING)
    desk.open("u", 8)
    desk.read(t=GREEN, u=evolve(GREEN, number=8))
    assert (desk.state("u"), gate.status().tasks.attention) == (("landing", "awaiting_turn"), ())
    assert [each.subjects for each in gate.explain("u").notes if each.reason == "awaiting_turn"] == [("t",)]
    assert "it is ready to merge, and t has its turn first" in (text := cli("explain", "u").out)
    assert "current_jobs_require_observation" not in text
    assert_same_remedies(gate, cli, "u")
    gate.close_task("t", outcome="merged")
    desk.read(u=evolve(GREEN, number=8))
    assert desk.state("u") == ("landing", None)


def test_the_log_tells_each_change_once_and_no_idle_reading(desk, gate):
    desk.configure(repair=["checks"], settle_seconds=0)
    after = gate.events().next_after
    for checks in (RUNNING, RUNNING, FAILED, FAILED):
        desk.clock.advance(minutes=1)
        desk.read(t=evolve(GREEN, checks=checks))
    told = [(each.kind, each.detail.get("status") or each.detail["cause"]) for each in gate.events(after=after)]
    assert told == [("landing", "checks_pending"), ("landing", "checks_failed"), ("moved", "checks_failed")]


@pytest.mark.parametrize("by_queue", [False, True])
def test_reviews_and_repairs_share_the_rounds_and_only_a_retry_grants_one_more(desk, by_queue):
    gate = desk.gate

    def work(verdict):
        if not by_queue:
            return desk.work("u", verdict)
        with gate.job() as job:
            job.report(verdict=verdict, text="So.")
        return desk.clock.advance(seconds=1)

    def review(verdict):
        work("pass")
        work(verdict)

    def fail(head):
        desk.read(u=evolve(GREEN, number=8, head=head, checks=FAILED))

    def where():
        return (found := gate.show("u")).correction, found.exception

    gate.admit("u", repository="acme/api", pull_request=8, profile="reviewed")
    review("pass")
    desk.configure(repair=["checks"], max_rounds=9, repositories={"acme/api": {"max_rounds": 1}})
    fail("a")
    assert where() == (1, None)
    review("blocking")
    assert where() == (1, "correction_limit")
    gate.retry("u")
    review("pass")
    fail("b")
    assert where() == (2, "correction_limit")
    gate.retry("u")
    fail("b")
    assert where() == (3, None)


def test_work_that_is_unpublished_for_two_hours_is_stuck_until_it_is_published(desk, gate, cli, tmp_path, monkeypatch):
    gate.configure(limits(9, 9), allow_removal=True)
    (shop := Shop(tmp_path, desk.gate, cli)).admit("u")
    # As if its process were killed between the job's end and the push.
    monkeypatch.setattr("wipgate.adapters._gate.jobs.published", lambda *_: None)
    with desk.gate.job(workspaces=shop.workspaces()) as job:
        job.run(["touch", "a"])
    desk.clock.advance(minutes=119)
    assert desk.state("u") == ("waiting", "publish_pending")
    desk.clock.advance(seconds=61)
    assert desk.state("u") == ("stuck", "publish_pending")
    assert_same_remedies(gate, cli, "u")
    shop.next(status=3)
    assert desk.state("u") == ("landing", None)


def test_the_limit_also_holds_where_a_lost_job_lets_a_blocking_report_take_effect(desk):
    desk.configure(max_rounds=1)
    desk.gate.admit("u", repository="acme/api", profile="full")
    for _ in range(2):
        desk.work("u")
        with desk.gate.dispatch("u") as reviewer:
            pass
        with desk.gate.dispatch("u") as tester:
            desk.gate.report(reviewer.dispatch, text="No.", verdict="blocking")
        desk.gate.give_up(tester.dispatch)
    found = desk.gate.show("u")
    assert (found.correction, found.exception) == (1, "correction_limit")
