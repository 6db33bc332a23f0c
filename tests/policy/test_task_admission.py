"""A task's beginning and end: registering, admitting, placing, linking and closing."""

from datetime import timedelta, timezone

import pytest
from attrs import evolve
from returns.result import Success

from wipgate.policy._tasks import check_base
from wipgate.policy._tasks.admission import admit_to_start, link
from wipgate.policy._tasks.inputs import Binding, check_profile, input_problems, requested
from wipgate.policy._tasks.task import Admission, Closure, Enrollment, Evidence, Link, Outcome, PlannedJob, Work
from wipgate.policy.tasks import BoundFile, Checkout, Hold, Inputs, Profile, Task, admit, close, register

from support import NOW
from support.records import BEFORE, MERGED, QUEUED, ended, entered, file, job, refused, task, tick

GIVEN = Inputs(policies=(file("policy"),), contract=file("contract"), checkout=Checkout("tree"), after=("first",))
MISMATCH = refused(
    "repository_mismatch",
    "'t' belongs to acme/api, not acme/web. To move it, admit it again while it is not in flight.",
)


def again(before, repository=None, **more):
    return admit(before, repository=repository, now=NOW, again=True, **more)


@pytest.mark.parametrize(
    ("before", "repository", "after"),
    [
        (Task("t"), None, Task("t", registered_at=NOW)),
        (Task("t"), "Acme/API", Task("t", repository="acme/api", registered_at=NOW)),
        (Task("t", registered_at=BEFORE), "acme/api", Task("t", repository="acme/api", registered_at=BEFORE)),
        (task(), "acme/api", task()),
    ],
)
def test_a_task_is_registered_once(before, repository, after):
    assert register(before, now=NOW, repository=repository) == Success(after)


def test_admission_captures_the_inputs_and_the_revision():
    admitted = admit(Task("t"), repository="Acme/API", now=NOW, inputs=GIVEN, revision=4)
    assert admitted == Success(Task("t", repository="acme/api", admissions=(Admission(1, NOW, 4, GIVEN),), last_at=NOW))


def test_admission_needs_only_a_repository():
    assert admit(Task("t"), repository="acme/api", now=NOW).unwrap().admissions == (Admission(1, NOW, 1, Inputs()),)
    assert admit(Task("t"), repository=None, now=NOW) == refused(
        "repository_required", "The repository of 't' is not known. Name it."
    )


def test_a_first_admission_does_not_reopen_closed_work():
    before = Task("t", repository="acme/api", work=(Work("developer", 0, BEFORE),), closures=MERGED)
    after = evolve(before, admissions=(Admission(1, NOW, 1),), last_at=NOW)
    assert admit(before, repository=None, now=NOW) == Success(after)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        (Inputs(executor="x" * 129), f"The executor '{'x' * 56}... must be at most 128 bytes, not 129."),
        (Inputs(exclude_kinds=("quick", "")), "The worker kind '' must not be blank."),
        (Inputs(specialists=(" sql",)), "The specialist domain ' sql' must have no space around it."),
        (Inputs(after=("a\nb",)), "The task name 'a\\nb' must be one line."),
        (Inputs(after=("first", "t")), "'t' cannot come after itself."),
    ],
)
def test_a_bad_input_is_named(inputs, message):
    assert admit(Task("t"), repository="acme/api", now=NOW, inputs=inputs) == refused("invalid_input", message)


@pytest.mark.parametrize(
    ("name", "repository", "code"), [(" t", "acme/api", "invalid_task_name"), ("t", "api", "invalid_repository")]
)
def test_a_bad_name_is_refused(name, repository, code):
    assert admit(Task(name), repository=repository, now=NOW).failure().code == code


@pytest.mark.parametrize(
    "inputs",
    [
        None,
        GIVEN,
        evolve(GIVEN, policies=(BoundFile("policy", "edited"),)),
        evolve(GIVEN, contract=BoundFile("contract", "edited")),
        evolve(GIVEN, checkout=Checkout("tree", host="another-host")),
        evolve(GIVEN, binding=Binding("local", ("here",))),
    ],
)
def test_the_same_request_captures_nothing_anew(inputs):
    before = task(inputs=GIVEN)
    assert admit(before, repository="acme/api", now=NOW, inputs=inputs) == Success(before)


@pytest.mark.parametrize(
    "change",
    [
        {"policies": (file("other"),)},
        {"contract": None},
        {"policies": (file("policy"), file("contract")), "contract": None},
        {"checkout": Checkout("other")},
        {"profile": Profile.FULL},
        {"after": ()},
    ],
)
def test_other_inputs_need_again(change):
    assert admit(task(inputs=GIVEN), repository=None, now=NOW, inputs=evolve(GIVEN, **change)) == refused(
        "inputs_differ", "'t' is admitted with other inputs. To change them, admit it again."
    )


def test_admitted_again_an_open_task_keeps_its_progress_and_the_evidence_still_asked_for_but_not_its_plan():
    sql, web = Evidence("sql", file("sql.md")), Evidence("web", file("web.md"))
    before = task(
        job(),
        inputs=Inputs(specialists=("sql", "web")),
        evidence=(sql, web),
        plan=(PlannedJob("reviewer", 2, "deep", "alias"),),
        moves=(entered("exception", 2, code="stuck"),),
        link=Link("topic"),
    )
    inputs = Inputs(specialists=("web",))
    assert again(before, inputs=inputs, revision=3).unwrap() == evolve(
        before,
        admissions=(*before.admissions, Admission(2, NOW, 3, inputs)),
        evidence=(web,),
        plan=(),
        moves=(*before.moves, entered("exception", 2, at=tick(1), generation=2, code="stuck")),
        last_at=tick(1),
    )


def test_a_smaller_profile_moves_on_a_task_that_waited_only_for_its_tester():
    before = task(ended(), ended("reviewer"), inputs=Inputs(profile=Profile.FULL), moves=(entered("verify"),))
    after = again(before, inputs=Inputs(profile=Profile.BOUNDED)).unwrap()
    assert after.moves[-1] == entered("release", at=tick(2), generation=2)


@pytest.mark.parametrize(("repository", "placed"), [(None, "acme/api"), ("acme/web", "acme/web")])
def test_admitted_again_a_closed_task_starts_afresh_with_its_hold_and_its_past(repository, placed):
    first, second = task(), task(job(), inputs=GIVEN, closures=MERGED, link=Link("topic"))
    hold = Hold("Paused.", BEFORE)
    assert again(evolve(second, earlier=(first,), hold=hold), repository).unwrap() == Task(
        "t",
        repository=placed,
        admissions=(Admission(2, NOW, 1, GIVEN),),
        hold=hold,
        last_at=NOW,
        earlier=(first, second),
    )


@pytest.mark.parametrize(
    ("before", "obstacle"),
    [
        (task(job(), job("tester", "sending")), "its dispatch tester-0 is sending. Settle that first."),
        (
            task(closures=MERGED, enrollments=(Enrollment("e-1", None, BEFORE),)),
            "its enrollment e-1 is active. Resolve that first.",
        ),
        (task(job(attendance=QUEUED)), "its job developer-0 still runs. Let it end, or cancel it."),
    ],
)
def test_unsettled_work_stands_against_admitting_again(before, obstacle):
    assert again(before) == refused("task_unsettled", f"'t' cannot be admitted again: {obstacle}")
    assert admit(before, repository=None, now=NOW) == Success(before)


def test_a_worker_does_not_stand_against_admitting_an_open_task_again():
    assert again(task(enrollments=(Enrollment("e-1", None, BEFORE),))).unwrap().generation == 2


def test_only_a_task_out_of_flight_changes_its_repository_and_only_with_again():
    assert again(task(job()), "acme/web") == MISMATCH
    assert admit(task(), repository="acme/web", now=NOW) == MISMATCH


@pytest.mark.parametrize(
    ("was", "given", "kept"), [("acme/api", "acme/web", False), ("acme/api", "acme/api", True), (None, "a/b", True)]
)
def test_a_link_does_not_follow_a_task_into_another_repository(was, given, kept):
    after = again(Task("t", repository=was, link=Link("topic", 7)), given).unwrap()
    assert (after.repository, after.link) == (given, Link("topic", 7) if kept else None)


@pytest.mark.parametrize(
    ("before", "expected"),
    [
        (Task("t"), Success(Task("t", repository="acme/web", admissions=(Admission(1, NOW, 4, GIVEN),), last_at=NOW))),
        (Task("t", registered_at=BEFORE), Success(Task("t", repository="acme/web", registered_at=BEFORE))),
        (task(repository="acme/web"), Success(task(repository="acme/web"))),
        (task(), MISMATCH),
    ],
)
def test_a_start_admits_only_an_unknown_task(before, expected):
    assert admit_to_start(before, repository="acme/web", now=NOW, inputs=GIVEN, revision=4) == expected


@pytest.mark.parametrize("outcome", Outcome)
def test_a_closure_is_recorded_once(outcome):
    closed = task(job(), closures=(Closure(outcome, NOW),), last_at=NOW)
    assert close(task(job()), outcome=outcome.value, now=NOW) == Success(closed)
    assert close(closed, outcome=outcome.value, now=NOW) == Success(closed)


def test_a_closure_has_one_of_two_outcomes_and_the_newest_stands():
    twice = task(closures=(Closure(Outcome.ABANDONED, BEFORE), Closure(Outcome.ABANDONED, BEFORE), *MERGED))
    assert close(twice, outcome="abandoned", now=NOW) == refused(
        "already_closed", "'t' is closed as merged. To reopen it, admit it again."
    )
    assert close(task(), outcome="done", now=NOW) == refused(
        "invalid_outcome", "The outcome must be merged or abandoned, not 'done'."
    )


@pytest.mark.parametrize(("last_at", "at"), [(None, NOW), (tick(-1), NOW), (NOW, tick(1)), (tick(500), tick(501))])
def test_a_record_is_dated_in_utc_and_after_all_others_even_if_the_clock_steps_back(last_at, at):
    closed = close(task(last_at=last_at), outcome="merged", now=NOW.astimezone(timezone(timedelta(hours=2)))).unwrap()
    assert closed.closures[0].at.isoformat() == at.isoformat()
    assert closed.closures[0].at.tzinfo is at.tzinfo


@pytest.mark.parametrize(
    ("had", "given", "has"),
    [
        (None, {}, None),
        (None, {"branch": "topic"}, Link("topic")),
        (None, {"pull_request": 1}, Link(None, 1)),
        (Link("topic"), {"pull_request": 2**63 - 1}, Link("topic", 2**63 - 1)),
        (Link("topic", 7), {"branch": "topic"}, Link("topic", 7)),
        (Link("topic", 7), {"branch": "other"}, Link("other")),
        (Link("topic", 7), {"branch": "other", "pull_request": 8}, Link("other", 8)),
    ],
)
def test_a_link_keeps_its_number_until_the_branch_changes(had, given, has):
    assert link(task(link=had), **given) == Success(task(link=has))


@pytest.mark.parametrize(("number", "shown"), [(0, "0"), (2**63, str(2**63)), (True, "true"), ("7", "'7'")])
def test_a_pull_request_is_a_positive_number(number, shown):
    assert link(task(), pull_request=number) == refused(
        "invalid_pull_request", f"A pull request is a number from 1, not {shown}."
    )


def test_a_branch_is_one_that_git_allows():
    assert link(task(), branch="a..b") == refused("invalid_branch", "The branch 'a..b' is no name that git allows.")


def test_a_profile_is_full_or_bounded():
    assert check_profile("bounded").unwrap() is Profile.BOUNDED
    assert check_profile("quick") == refused(
        "invalid_profile", "The profile must be full, bounded or reviewed, not 'quick'."
    )


def test_a_base_must_not_be_another_tasks_branch():
    assert check_base("fix", []).unwrap() == "fix"
    assert check_base("fix", ["u", "v"]) == refused(
        "invalid_base", "The base 'fix' is the branch of 'u'. To build on a task, come after it."
    )


@pytest.mark.parametrize(("given", "base"), [({}, "main"), ({"base": "next"}, "next"), ({"base": ""}, None)])
def test_a_base_stays_until_another_is_given_and_an_empty_one_takes_it_away(given, base):
    assert requested(Inputs(base="main", after=["first"]), given) == Success(Inputs(base=base, after=["first"]))


def test_a_base_must_be_a_name_that_git_allows():
    assert [*input_problems("t", Inputs(base="a..b"))] == ["The base 'a..b' is no name that git allows."]
