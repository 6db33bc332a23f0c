"""Proof that the judges of `nox -s soak` can fail."""

import pytest

from soak.gauges import compare
from support import PYTHON, ROOT, run
from support.witnesses import Worker, judge_records


@pytest.mark.long
def test_a_planted_leak_fails_the_run():
    options = ["--minutes", 0.1, "--night", "queue", "--only", "postgres", "--leak"]
    ran = run(PYTHON, "-m", "soak", *options, cwd=ROOT / "tests")

    grown = {line[14:28].strip() for line in ran.out.splitlines() if line.endswith("GROWN")}
    assert ran.status == 1
    assert grown >= {"MiB", "descriptors", "threads", "job folders"}
    assert "too many connections" in ran.out


@pytest.mark.parametrize(
    ("threads", "has_grown"),
    [(range(15), True), ([1, 2, 3, *[9] * 12], False), ([*[4] * 14, 99], False), ([*[4] * 9, *[6] * 6], True)],
    ids=["a leak", "warming up", "one odd sample", "a step"],
)
def test_only_lasting_growth_counts(threads, has_grown):
    assert [row.has_grown for row in compare([{("work", "threads"): each} for each in threads])] == [has_grown]


@pytest.mark.parametrize(
    ("records", "words"),
    [
        ("axA axB", "twice at once"),
        ("axA byA", "past --jobs"),
        ("axA byB czC", "global limit"),
        ("axA, byA, czA, byA, axA", "global limit"),
        ("axA bxB", "repository's limit"),
    ],
)
def test_a_broken_promise_is_noticed(records, words):
    """Each word is a task, its repository and its `work`."""
    records = [[Worker(task, "developer", *rest) for task, *rest in line.split()] for line in records.split(",")]
    with pytest.raises(AssertionError, match=words):
        judge_records(records, in_flight=2, in_repository=1, jobs=1)
