"""Any mix of agents and a person, on real git: no file is lost, and no push is forced.

Each deed writes a file of its own name, so a file shows where its work has gone.
"""

import itertools
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
from hypothesis import Phase, event, example, given, settings
from hypothesis import strategies as st

from wipgate.policy._workspace import Accepted, Conflict, Fault, Pushed

from support.origins import BRANCH, Origin, commit, git, write

AGENTS = ["edits", "commits", "amends", "rebases", "switches", "starts_over", "stashes", "disputes", "idles"]
PERSONS = ["pushes", "objects", "rewinds", "replaces", "moves_base"]

person = st.sampled_from([None, None, *PERSONS])
# What the person does before the job, the agent, how it ends, and the person during the job and during its push.
jobs = st.tuples(
    person,
    st.lists(st.sampled_from(AGENTS), min_size=1, max_size=3),
    st.sampled_from(["passes", "passes", "passes", "fails", "hangs"]),
    person,
    person,
)


class Story:
    def __init__(self, folder):
        self.origin, self.numbers = Origin(folder), itertools.count()
        self.work, self.published = self.origin.work, None
        self.agents_files, self.on_branch, self.taken_out = set(), set(), set()
        self.left_at = None

    def new(self, who):
        name = f"{who}-{next(self.numbers)}"
        if who == "agent":
            self.agents_files.add(name)
        return {name: f"{name}\n"}

    def edits(self):
        write(self.work, self.new("agent"))

    def commits(self):
        commit(self.work, self.new("agent"))

    def amends(self):
        commit(self.work, self.new("agent"), "--amend")

    def rebases(self):
        self.commits()
        try:
            git(self.work, "rebase", "origin/main")
        except subprocess.CalledProcessError:
            git(self.work, "rebase", "--abort")

    def switches(self):
        git(self.work, "switch", "--create", f"side-{next(self.numbers)}")
        self.commits()

    def starts_over(self):
        self.commits()
        git(self.work, "switch", "--create", f"side-{next(self.numbers)}", "origin/main")
        self.edits()

    def stashes(self):
        self.edits()
        git(self.work, "stash", "--include-untracked")

    def disputes(self):
        write(self.work, {"readme": f"The agent's {next(self.numbers)}\n", **self.new("agent")})

    def idles(self):
        pass

    def hangs(self):
        """It is killed in the middle of a commit, while git holds the index's lock."""
        write(self.work, {"readme": f"Hung {next(self.numbers)}\n", **self.new("agent")})
        with pytest.raises(subprocess.CalledProcessError) as killed:
            git(self.work, "-c", "core.editor=kill -9 $PPID; :", "commit", "--all")
        assert killed.value.returncode == -signal.SIGKILL

    def pushes(self):
        self.origin.person_pushes(self.new("person"))

    def objects(self):
        self.origin.person_pushes({"readme": f"The person's {next(self.numbers)}\n", **self.new("person")})

    def rewinds(self):
        if self.origin.head() != git(self.origin.path, "merge-base", "main", BRANCH):
            self.origin.person_pushes({}, onto=f"{BRANCH}~")

    def replaces(self):
        self.origin.person_pushes(self.new("person"), onto="main")

    def moves_base(self):
        self.origin.person_pushes(self.new("base"), "main")

    def person(self, deed):
        if deed == "moves_base":
            self.moves_base()
        elif deed and self.left_at:
            getattr(self, deed)()
            files = self.branch_files()
            self.taken_out |= self.on_branch - files
            self.on_branch, self.left_at = files, self.origin.head()

    def branch_files(self):
        return {name for name in self.origin.files() if not name.startswith("base")}

    def job(self, before, deeds, ending, meanwhile, racing):
        self.person(before)
        prepared = self.origin.prepare(published=self.published)
        assert prepared.set_aside is None
        event(f"taken in: {prepared.taken_in}, forced: {prepared.forced}, conflicts: {bool(prepared.conflicts)}")
        for deed in deeds:
            getattr(self, deed)()
        self.person(meanwhile)
        if ending == "hangs":
            self.hangs()
        elif ending == "passes":
            self.passes(racing)
        # The branch is where the person or a passing developer has left it, and the base where the person has.
        assert git(self.origin.path, "for-each-ref", "--format=%(objectname)", "refs/heads/wipgate") == (
            self.left_at or ""
        )
        assert all(name.startswith("base") for name in self.origin.files("main"))

    def passes(self, racing):
        finished = {path.name for path in self.work.glob("agent-*")}
        if not isinstance(accepted := self.origin.accept(), Accepted):
            event(accepted.fault)
            assert accepted.fault in (Fault.NOTHING, Fault.MARKERS, Fault.DROPPED)
            assert finished == {path.name for path in self.work.glob("agent-*")}
            return
        with self.origin.before_push(lambda: self.person(racing)):
            outcome = self.origin.workspace.push(accepted.head)
        event(type(outcome).__name__)
        if isinstance(outcome, Conflict):
            return
        assert outcome == Pushed(self.origin.head())
        assert not self.left_at or git(self.origin.path, "merge-base", self.left_at, outcome.head) == self.left_at
        files = self.branch_files()
        assert files >= self.on_branch | (finished - self.taken_out)
        assert not files & self.taken_out
        assert "<<<<<<<" not in git(self.origin.path, "show", f"{BRANCH}:readme")
        self.on_branch, self.left_at, self.published = files, outcome.head, outcome.head

    def close(self):
        kept = self.origin.workspace.remove()
        assert not self.work.exists()
        assert not kept.set_aside
        assert self.agents_files <= self.on_branch | self.origin.recovered(kept)


def tell(story_jobs, last):
    with tempfile.TemporaryDirectory() as folder:
        story = Story(Path(folder))
        for job in story_jobs:
            story.job(*job)
        story.person(last)
        story.close()


# Shrinking would take many minutes of git.
UNSHRUNK = [Phase.explicit, Phase.generate]
PUBLISHED = (None, ["commits"], "passes", None, None)


@settings(max_examples=3, phases=UNSHRUNK)
@given(st.lists(jobs, min_size=2, max_size=3), person)
@example(
    [PUBLISHED, ("moves_base", ["rebases"], "hangs", "pushes", None), (None, ["amends"], "passes", None, "rewinds")],
    "replaces",
)
def test_no_file_is_lost_and_no_push_is_forced(story, last):
    tell(story, last)


@pytest.mark.long
@pytest.mark.timeout(1800)
@settings(max_examples=40, phases=UNSHRUNK)
@given(st.lists(jobs, min_size=2, max_size=6), person)
def test_the_same_in_many_longer_stories(story, last):
    tell([PUBLISHED, *story], last)
