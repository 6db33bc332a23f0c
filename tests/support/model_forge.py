"""A forge with git and CI, as plain values in memory. It knows nothing of the landing rule."""

from dataclasses import dataclass, field
from itertools import count

from attrs import evolve

from wipgate.policy.landing import (
    CheckRun,
    CheckState,
    Comment,
    Compare,
    Comparison,
    ReadChecks,
    Request,
    Review,
    ReviewState,
    Unreadable,
)

WRITERS = ("maintainer", "colleague")


@dataclass(frozen=True)
class Commit:
    files: dict
    ancestors: frozenset


@dataclass
class Pull:
    number: int
    head: str
    draft: bool = False
    fork: bool = False
    merged: bool = False
    reviews: list = field(default_factory=list)
    comments: list = field(default_factory=list)


def passes(files):
    """The project's tests. A bug breaks them, and so do two changes that are each fine alone."""
    return "bug" not in files.values() and not {"left", "right"} <= set(files.values())


class ModelForge:
    """One repository. `base` has the commits of its one base, oldest first. Each text of a person has its own word."""

    commit_name = "c{}"

    def __init__(self, checks=("tests",)):
        self.check_names, self.numbers = checks, count(1)
        self.commits, self.checks, self.pulls = {}, {}, {}
        # The parts of its API that fail: `all`, `checks`, `reviews` or `git`.
        self.down, self.refuses = set(), False
        self.ci_runs = 0
        self.base = [self.commit({})]
        self.start_ci(self.base[0])
        self.end_ci()

    def commit(self, files, *parents):
        name = self.commit_name.format(next(self.numbers))
        self.commits[name] = Commit(files, frozenset({name}).union(*(self.commits[each].ancestors for each in parents)))
        return name

    def change(self, parent, files):
        return self.commit(self.commits[parent].files | files, parent)

    def compare(self, head, tip=None):
        tip = tip or self.base[-1]
        shared = self.commits[head].ancestors & self.commits[tip].ancestors
        fork = next(each for each in reversed(self.base) if each in shared)
        old, ours, theirs = (self.commits[each].files for each in (fork, head, tip))
        changed = tuple(name for name in ours if ours[name] != old.get(name))
        conflicts = tuple(name for name in changed if theirs.get(name) not in (old.get(name), ours[name]))
        return Comparison(base_head=tip, merge_base=fork, conflicts=conflicts, changed=changed)

    def merged(self, head, tip):
        """A commit that merges the two. In a conflict, the head's side wins."""
        ours = {name: self.commits[head].files[name] for name in self.compare(head, tip).changed}
        return self.commit(self.commits[tip].files | ours, head, tip)

    def start_ci(self, commit):
        self.checks[commit] = dict.fromkeys(self.check_names, CheckState.RUNNING)

    def end_ci(self, *commits):
        """All that run, or those of these commits."""
        for commit in commits or self.checks:
            verdict = CheckState.PASSED if passes(self.commits[commit].files) else CheckState.FAILED
            states = self.checks[commit]
            states |= {name: verdict for name, state in states.items() if state is CheckState.RUNNING}

    def open(self, task, files):
        self.pulls[task] = Pull(len(self.pulls) + 1, self.base[-1])
        return self.push(task, self.change(self.base[-1], files))

    def push(self, task, commit):
        """Never by force. None if it was refused."""
        pull = self.pulls[task]
        if pull.merged or pull.head not in self.commits[commit].ancestors:
            return None
        if commit != pull.head:
            pull.head, self.ci_runs = commit, self.ci_runs + 1
            self.start_ci(commit)
        return commit

    def push_base(self, commit):
        self.base.append(commit)
        self.start_ci(commit)

    def merge(self, task, head):
        """With no protection, it looks only at the head and at conflicts."""
        pull = self.pulls[task]
        if self.refuses or pull.merged or pull.head != head or self.compare(head).conflicts:
            return False
        self.push_base(self.merged(head, self.base[-1]))
        pull.merged = True
        return True

    def review(self, task, author, state, at):
        pull, number = self.pulls[task], next(self.numbers)
        said = {"author": author, "writer": author in WRITERS, "at": at, "body": f"word-{author}-{number}."}
        pull.reviews.append(Review(id=str(number), state=ReviewState(state), head=pull.head, **said))

    def dismiss(self, task, author):
        reviews = self.pulls[task].reviews
        verdicts = [at for at, each in enumerate(reviews) if each.author == author and each.state != "commented"]
        for at in verdicts[-1:]:
            reviews[at] = evolve(reviews[at], state=ReviewState.DISMISSED)

    def comment(self, task, author, text, at, path=None):
        number = next(self.numbers)
        said = {"author": author, "writer": author in WRITERS, "at": at, "body": f"{text}\nword-{author}-{number}."}
        self.pulls[task].comments.append(Comment(id=str(number), path=path, line=path and 1, **said))

    def request(self, task):
        pull = self.pulls[task]
        if "all" in self.down:
            return Request(number=pull.number, problem="The forge is down.")
        return Request(
            number=pull.number,
            url=f"https://forge.invalid/pulls/{pull.number}",
            head=pull.head,
            base="main",
            draft=pull.draft,
            fork=pull.fork,
            conflict=bool(self.compare(pull.head).conflicts),
            checks=None if "checks" in self.down else self._runs(pull.head),
            reviews=None if "reviews" in self.down else tuple(pull.reviews),
            comments=None if "reviews" in self.down else tuple(pull.comments),
            problem="A part of the forge is down." if self.down & {"checks", "reviews"} else None,
        )

    def answer(self, question):
        if self.down & {"all", "git" if isinstance(question, Compare) else "checks"}:
            return Unreadable("No answer.")
        if isinstance(question, Compare):
            return self.compare(question.head)
        return self._runs(question.commit) if isinstance(question, ReadChecks) else f"log-{question.check.log}."

    def _runs(self, commit):
        return tuple(CheckRun(name, state, log=f"{commit}-{name}") for name, state in self.checks[commit].items())
