"""All that lies outside the store, as one value: a repository, its issues, the workspaces and an inbox."""

from dataclasses import dataclass, field
from datetime import datetime

from wipgate.adapters._workspace import RemoteAway
from wipgate.policy._sync import PullRequest
from wipgate.policy._workspace import Accepted, Away, Conflict, Fault, Kept, Prepared, Pushed, Refused, Rejected
from wipgate.policy.landing import Comment

from .books import Books
from support.model_forge import WRITERS, ModelForge, Pull, passes
from support.model_issues import Tracker

BASE, CHECKS = "main", ("tests", "lint")
# Requests and issues share their numbers.
FIRST_REQUEST = 1000


@dataclass
class Numbers:
    """Unlike `itertools.count`, it can be pickled."""

    last: int = 0

    def __next__(self):
        self.last += 1
        return self.last


@dataclass(kw_only=True)
class Offer(Pull):
    branch: str
    issue: int
    created_at: datetime
    closed_at: datetime | None = None

    def listed(self):
        times = {"created_at": self.created_at, "updated_at": self.closed_at or self.created_at}
        times |= {"closed_at": self.closed_at, "merged_at": self.closed_at if self.merged else None}
        return PullRequest(
            number=self.number, branch=self.branch, base=BASE, fork=False, draft=False, title="", **times
        )


@dataclass
class Files:
    """A workspace. Its work builds on `seen`, which is a head of the branch or of the base."""

    branch: str
    head: str
    seen: str
    published: list
    edits: dict = field(default_factory=dict)


class Outside(ModelForge):
    """`pulls` are by their numbers. Like the worst forge, it takes any number of requests for one branch."""

    commit_name = "{:040}"

    def __init__(self, settings):
        super().__init__(CHECKS)
        self.tracker, self.books = Tracker(), Books(settings)
        self.numbers = self.tracker.ids = Numbers(next(self.numbers))
        self.branches, self.workspaces, self.under_issues = {}, {}, {}

    @property
    def now(self):
        return self.tracker.now

    def open_pulls(self):
        return [each for each in self.pulls.values() if not each.closed_at]

    def has(self, head, commit):
        return commit in self.commits[head].ancestors

    def move(self, branch, head):
        self.branches[branch] = head
        if head not in self.checks:
            self.start_ci(head)
        for pull in self.open_pulls():
            pull.head = self.branches[pull.branch]

    def offer(self, branch, issue):
        number = FIRST_REQUEST + len(self.pulls)
        self.pulls[number] = Offer(number, self.branches[branch], branch=branch, issue=issue, created_at=self.now)
        return number

    def land(self, number, head):
        pull = self.pulls[number]
        if has_landed := not pull.closed_at and self.merge(number, head):
            pull.closed_at = self.now
            self.tracker.change(pull.issue, open=False)
        return has_landed

    def thread(self, number):
        return self.pulls[number].comments if number in self.pulls else self.under_issues.setdefault(number, [])

    def say(self, number, author, body):
        said = {"author": author, "writer": author in WRITERS, "at": self.now, "body": body}
        self.thread(number).append(Comment(id=str(next(self.numbers)), **said))

    def prepare(self, path, branch, published, superseded, merge_base):
        if self.down & {"all", "git"}:
            raise RemoteAway("forge_away", "The forge is down.")
        theirs, files = self.branches.get(branch), self.workspaces.get(path)
        if files is None or superseded or (published and published not in files.published):
            start = theirs or self.base[-1]
            files = self.workspaces[path] = Files(branch, start, start, [published])
        elif theirs:
            files.head, files.seen = self._joined(files.seen, files.head, theirs), theirs
        if merge_base and not self.has(files.head, self.base[-1]):
            files.head = self.merged(files.head, self.base[-1])
        return Prepared(path=path, base=BASE, head=files.head)

    def edit(self, path, edits, *, mends):
        files = self.workspaces[path]
        now = self.commits[files.head].files | files.edits
        own = {*self.compare(files.head).changed, *files.edits}
        bad = [name for name in sorted(own) if mends and not passes(now) and now[name] in ("bug", "left", "right")]
        files.edits |= edits | dict.fromkeys(bad, "mended")

    def accept(self, path, may_be_done):
        # Of two that recover one job, the slower may come after the workspace has gone.
        if (files := self.workspaces.get(path)) is None:
            return Rejected(Fault.DAMAGED)
        if files.edits:
            files.head, files.edits = self.change(files.head, files.edits), {}
        is_done = may_be_done and files.head not in self.base
        return Accepted(files.head) if is_done or files.head != files.seen else Rejected(Fault.NOTHING)

    def publish(self, path, head):
        if self.down & {"all", "git"}:
            return Away("The forge is down.")
        files = self.workspaces[path]
        theirs = self.branches.get(files.branch)
        if not (theirs and self.has(theirs, head)):
            if self.refuses:
                return Refused("The branch is protected.")
            ours = self._changes(files.seen, head)
            if theirs and (conflicts := ours.keys() & self._changes(files.seen, theirs).keys()):
                return Conflict(tuple(sorted(conflicts)))
            self.move(files.branch, self._joined(files.seen, head, theirs) if theirs else head)
        files.seen = head
        files.published.append(self.branches[files.branch])
        return Pushed(files.published[-1])

    def remove(self, path):
        self.workspaces.pop(path, None)
        return Kept()

    def _changes(self, old, new):
        before = self.commits[old].files
        return {name: text for name, text in self.commits[new].files.items() if before.get(name) != text}

    def _joined(self, seen, ours, theirs):
        if self.has(ours, theirs) or self.has(theirs, ours):
            return ours if self.has(ours, theirs) else theirs
        return self.commit(self.commits[theirs].files | self._changes(seen, ours), ours, theirs)
