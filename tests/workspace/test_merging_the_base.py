"""The workspace of a repair has the base merged in, with any conflict left in its files."""

import pytest

from wipgate.policy._workspace import Fault

from support.origins import BRANCH, commit, git, write


@pytest.fixture
def base(origin):
    origin.publish({"readme": "ours\n", "own": "1"})
    return origin.person_pushes({"readme": "theirs\n", "other": "2"}, "main")


@pytest.mark.parametrize("resolve", [write, commit])
def test_markers_are_never_published_and_the_resolution_contains_the_base(origin, base, resolve):
    head, prepared = origin.head(), origin.prepare(merge_base=True)
    assert (prepared.conflicts, "merge of the base" in prepared.notes[0]) == (("readme",), True)
    assert origin.accept().fault is Fault.MARKERS
    resolve(origin.work, {"readme": "both\n"})
    origin.publish()
    assert git(origin.path, "rev-parse", f"{BRANCH}^@").split() == [head, base]
    assert origin.files() == {"own", "other"}


def test_a_further_attempt_goes_on_with_the_merge_though_the_base_has_moved(origin, base):
    origin.prepare(merge_base=True)
    write(origin.work, {"readme": "half\n"})
    origin.person_pushes({"readme": "later\n"}, "main")
    assert origin.prepare(merge_base=True).merging
    assert ((origin.work / "readme").read_text(), git(origin.work, "rev-parse", "MERGE_HEAD")) == ("half\n", base)


def test_a_merge_that_was_aborted_begins_again_with_the_work_since(origin, base):
    origin.prepare(merge_base=True)
    git(origin.work, "merge", "--abort")
    commit(origin.work, {"more": "3"})
    assert origin.prepare(merge_base=True).conflicts == ("readme",)
    origin.publish({"readme": "both\n"})
    assert origin.files() == {"own", "other", "more"}


def test_a_base_that_merges_cleanly_by_now_needs_no_change(origin):
    origin.publish({"own": "1"})
    write(origin.work, {"uncommitted": "3"})
    origin.person_pushes({"other": "2"}, "main")
    assert origin.prepare(merge_base=True).conflicts == ()
    origin.publish()
    assert origin.files() == {"own", "other", "uncommitted"}
