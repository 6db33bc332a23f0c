"""From commits, pull requests and records to spans."""

from datetime import UTC, datetime

import pytest
from attrs import evolve

from wipgate.policy._capacity.accounting import AssignmentRecord, DispatchRecord, TaskRecords
from wipgate.policy._history.from_merges import Commit, Landing, merged_branches, repository_of, span_of_pull_request
from wipgate.policy._history.from_records import spans_of_foreman_task, spans_of_task
from wipgate.policy._history.history import unseen_spots
from wipgate.policy._sync.pull_requests import PullRequest
from wipgate.policy._tasks.dispatch import Delivery, Dispatch
from wipgate.policy._tasks.task import Admission, Closure, Enrollment, Move, Outcome, Phase, Task, Work
from wipgate.policy.history import Unusable

from support.records import changed
from support.spans import at, task

CUT_OFF = "it reaches the boundary of this shallow clone; run git fetch --unshallow"
UNSET = "one of its dates is unreadable, or from a clock that was not set (before 1981)"


def seconds(minutes):
    return int(at(minutes).timestamp())


def commit(parents, minutes, subject=""):
    return Commit(tuple(parents.split()), seconds(minutes), seconds(minutes), subject)


def merges(commits, **options):
    """The last commit is the tip, and `root` has no parent."""
    options = {"branch": "main", "repository": "acme/api", "shallow": False, "until": at(100)} | options
    return merged_branches({"root": commit("", 0)} | commits, [*commits][-1], **options)


def branch(name, started, closed):
    return task(name, None, started, None, closed)


def test_a_branch_runs_from_its_earliest_authored_commit_to_its_merge():
    found = merges(
        {
            "a": Commit(("root",), seconds(5), seconds(20)),
            "b": commit("a", 7),
            "0123456789abcdef": Commit(("root", "b"), seconds(25), seconds(30), "x" * 101),
        }
    )
    assert found.rows == [branch(f"0123456789ab {'x' * 100}", 5, 30)]
    assert [spot.split()[0] for spot in found.blind_spots] == ["git", "Admissions,"]


def test_a_back_merge_and_an_earlier_merge_lend_a_branch_none_of_their_dates():
    commits = {
        "a": commit("root", 1),
        "m1": commit("root a", 2),
        "b": commit("a", 5),
        "back": commit("b m1", 3),
        "m2": commit("m1 back", 9),
    }
    assert merges(commits).rows == [branch("m1", 1, 2), branch("m2", 5, 9)]


def test_each_branch_of_an_octopus_is_named_as_git_names_that_parent():
    commits = {"a": commit("root", 1), "b": commit("root", 2), "m": commit("root a b", 9, "Merge branch 'main'")}
    assert merges(commits).rows == [branch("m^2 Merge branch 'main'", 1, 9), branch("m^3 Merge branch 'main'", 2, 9)]


@pytest.mark.parametrize(
    ("subject", "is_foxtrot"),
    [
        ("Merge branch 'v1.0' into topic", True),
        ("Merge branch 'v1.0' of example:acme/api", True),
        ("Merge remote-tracking branch 'origin/v1.0'", True),
        ("Merge branch 'v1x0' into topic", False),
        ("Merge branch 'v1.0' into 'release'", False),
    ],
)
def test_a_foxtrot_merge_has_the_main_line_as_its_second_parent(subject, is_foxtrot):
    found = merges({"a": commit("root", 1), "b": commit("root", 2), "m": commit("a b", 9, subject)}, branch="v1.0")
    spot = (
        "Foxtrot merges, which took v1.0 into a branch that was then pushed as v1.0: 1 in its whole history. "
        "Such a branch ends at that merge, since the push is unseen."
    )
    assert found.rows == [branch(f"m {subject}", 1 if is_foxtrot else 2, 9)]
    assert found.blind_spots[2:] == [spot] * is_foxtrot


@pytest.mark.parametrize(("count", "came"), [(1, "1 commit came"), (2, "2 commits came")])
def test_commits_that_no_merge_brought_are_counted_as_unseen(count, came):
    found = merges(dict([("a", commit("root", 1)), ("b", commit("a", 2))][:count]))
    assert (found.rows, unseen_spots(found.landings)) == (
        [],
        [f"{came} by squash, rebase or direct push. That work is unseen."],
    )


@pytest.mark.parametrize(
    ("authored", "merged", "cause"),
    [
        (None, seconds(9), UNSET),
        (seconds(1), None, UNSET),
        (347_155_199, seconds(9), UNSET),
        (347_155_200, seconds(100), None),
        (seconds(9), seconds(9), None),
        (seconds(1), seconds(100) + 1, "one of its dates lies in the future"),
        (10**18, seconds(9), "one of its dates lies in the future"),
        (seconds(9) + 1, seconds(9), "its first commit is dated after its merge"),
    ],
)
def test_a_branchs_dates_lie_in_order_between_1981_and_now(authored, merged, cause):
    (row,) = merges({"a": Commit(("root",), authored, 0), "m": Commit(("root", "a"), 0, merged)}).rows
    if cause:
        assert row == Unusable("m", cause)
    else:
        assert [row.started_at, row.closed_at] == [datetime.fromtimestamp(each, UTC) for each in (authored, merged)]


def test_a_merge_of_nothing_new_or_of_another_history_is_no_task():
    commits = {"a": commit("root", 1), "m1": commit("a root", 2), "other": commit("", 3), "m2": commit("m1 other", 4)}
    assert merges(commits).rows == [
        Unusable("m1", "it merges no commit of its own"),
        Unusable("m2", "it merges an unrelated history"),
    ]


def test_in_a_shallow_clone_a_branch_that_touches_the_boundary_is_not_trusted():
    commits = {
        "cut": commit("", 1),
        "m1": commit("root cut", 2),
        "a": commit("cut", 3),
        "m2": commit("m1 a", 4),
        "b": commit("m2", 5),
        "m3": commit("m2 b", 6),
    }
    found = merges(commits, shallow=True, repository=None)
    assert found.rows == [Unusable("m1", CUT_OFF), Unusable("m2", CUT_OFF), task("m3", None, 5, None, 6, None)]
    assert found.blind_spots[2:] == [
        "This is a shallow clone, so what lies before its boundary is unseen.",
        "The repository's name is not known, so only global limits apply. Give it as owner/name.",
    ]


@pytest.mark.parametrize(
    ("url", "name"),
    [
        ("https://forge.example/group/Acme/API.git/", "acme/api"),
        ("git@forge.example:acme/api.git", "acme/api"),
        ("https://forge.example/acme/a pi", None),
        ("file:///srv/acme/api", None),
        ("/srv/acme/api", None),
    ],
)
def test_a_remote_names_its_repository_and_a_folder_does_not(url, name):
    assert repository_of(url) == name


def test_a_pull_request_runs_from_its_opening_to_its_closing():
    request = PullRequest(
        number=7,
        branch="topic",
        fork=False,
        draft=False,
        base="main",
        title="Work",
        created_at=at(1),
        updated_at=at(9),
        merged_at=None,
        closed_at=at(9),
    )
    assert span_of_pull_request("acme/api", request) == branch("acme/api#7", 1, 9)


def job(minutes, role="developer", status=Delivery.APPLIED, fix_round=0):
    return changed(Dispatch(f"d-{minutes}", role, fix_round, "out", at(minutes), "kind", "worker"), status)


def record(admitted=(), closed=(), **more):
    admissions = tuple(Admission(1, at(each), 1) for each in admitted)
    closures = tuple(Closure(Outcome.MERGED, at(each)) for each in closed)
    return Task("t", repository="acme/api", admissions=admissions, closures=closures, **more)


def move(phase, minutes):
    return Move(phase, 0, 1, at(minutes))


RECORDS = {
    "developed, reviewed and merged": (
        record([0, 1], [9], dispatches=(job(2), job(5, "reviewer"), job(6, "tester"))),
        [task("t", 0, 2, 5, 9)],
    ),
    "started as it was admitted": (record([2], dispatches=(job(2),)), [task("t", 2, 2, None, None)]),
    "in integration from its last entry": (
        record(
            [0],
            [9],
            dispatches=(job(1),),
            moves=(move(Phase.VERIFY, 2), move(Phase.IMPLEMENT, 3), move(Phase.VERIFY, 4)),
        ),
        [task("t", 0, 1, 4, 9)],
    ),
    "back in development": (
        record([0], dispatches=(job(1),), moves=(move(Phase.VERIFY, 2), move(Phase.IMPLEMENT, 3))),
        [task("t", 0, 1, None, None)],
    ),
    "at work elsewhere before its admission": (
        record([3], [9], work=(Work("developer", 0, at(1)), Work("reviewer", 0, at(4)))),
        [task("t", None, 1, 4, 9, gated=False)],
    ),
    "reopened by more work": (
        record([0], [3], dispatches=(job(1),), work=(Work("developer", 0, at(5)),)),
        [task("t", 0, 1, None, 3), task("t", None, 5, None, None, gated=False)],
    ),
    "kept in flight by an enrollment": (
        record([0], [3], dispatches=(job(1),), enrollments=(Enrollment("e", None, at(2), at(7)),)),
        [task("t", 0, 1, None, 7)],
    ),
    "started by an enrollment": (
        record([0], enrollments=(Enrollment("e", None, at(2)),)),
        [task("t", 0, 2, None, None, gated=False)],
    ),
    "admitted again after its closure": (
        record([5], dispatches=(job(6),), earlier=(evolve(record([0], [3], dispatches=(job(1),)), repository="a/b"),)),
        [task("t", 0, 1, None, 3, "a/b"), task("t", 5, 6, None, None)],
    ),
    "waiting": (record([0]), [task("t", 0, None, None, None)]),
    "given up before its start": (record([0], [2, 3, 4]), [task("t", 0, None, None, 4)]),
    "closed by a clock that was behind": (record([5], [4]), [task("t", 5, None, None, 5)]),
    "only closed": (record(closed=[4]), [Unusable("t", "it was neither admitted nor started")]),
}


@pytest.mark.parametrize("case", RECORDS)
def test_a_task_has_a_span_for_each_time_that_it_counted(case):
    recorded, spans = RECORDS[case]
    assert list(spans_of_task(recorded)) == spans


@pytest.mark.parametrize(
    ("dropped", "gated"),
    [
        (job(1, status=Delivery.NOT_SENT), True),
        (job(1, "tester", Delivery.NOT_SENT), False),
        (job(1, status=Delivery.NOT_SENT, fix_round=1), False),
        (job(3, "tester", Delivery.NOT_SENT), True),
    ],
)
def test_a_job_for_another_role_that_was_not_sent_may_have_spared_a_task_the_gate(dropped, gated):
    jobs = tuple(sorted([dropped, job(2)], key=lambda each: each.at))
    assert list(spans_of_task(record([0], dispatches=jobs))) == [task("t", 0, 2, None, None, gated=gated)]


def given(minutes, role="developer", status="applied"):
    return AssignmentRecord(role, status, at=at(minutes))


def foremans(assignments, closed=(), repository="Acme/API", **more):
    records = TaskRecords(
        "t", repository=repository, assignments=assignments, closures=[at(each) for each in closed], **more
    )
    return list(spans_of_foreman_task(records))


def test_a_foremans_task_runs_from_an_assignment_to_a_closure():
    assert foremans([given(4, "reviewer"), given(1), given(None, status="maintenance")], [9]) == [
        task("t", None, 1, 4, 9)
    ]
    assert foremans([given(1)], repository=None) == [task("t", None, 1, None, None, None)]


def test_a_developers_assignment_after_the_closure_reopens_it():
    assert foremans([given(1), given(3), given(5), given(7)], [2, 4, 6]) == [
        branch("t", 1, 2),
        branch("t", 3, 4),
        branch("t", 5, 6),
        branch("t", 7, None),
    ]


def test_a_closed_task_that_something_undated_keeps_in_flight_has_no_end():
    assert foremans([given(1), given(3), given(5)], [2, 4, 6], enrolled=True) == [
        branch("t", 1, 2),
        branch("t", 3, 4),
        branch("t", 5, None),
    ]


TIE = "whether it is closed is ambiguous: its newest closures or developer assignments tie"


@pytest.mark.parametrize(
    ("assignments", "closed", "cause"),
    [
        ([given(1, status="maintenance")], [], "it never started"),
        ([given(1), given(None)], [], "an assignment of the task has a missing, invalid or zone-less time"),
        ([given(1)], [2, None], "a closure of the task has a missing, invalid or zone-less time"),
        ([given(5, "reviewer")], [2], "it was closed before any assignment"),
        ([given(2)], [2], TIE),
        ([given(1), given(3)], [2, 4, 4], TIE),
        ([given(1), given(5, "reviewer"), given(6, status="unknown")], [4, 4], TIE),
    ],
)
def test_a_foremans_task_that_cannot_be_dated_is_named(assignments, closed, cause):
    assert foremans(assignments, closed) == [Unusable("t", cause)]


def test_a_dispatch_starts_a_foremans_task_but_does_not_date_it():
    found = foremans([], dispatches=[DispatchRecord("d", "developer", "sending")])
    assert found == [Unusable("t", "it has no assignment to date its start")]


def test_each_landing_has_its_time_its_commits_and_whether_a_task_stands_for_it():
    commits = {"a": commit("root", 1), "b": commit("a", 2), "own": commit("root", 3), "m": commit("own b", 4)}
    assert merges(commits).landings == [Landing(seconds(3), 1, False), Landing(seconds(4), 2, True)]
