"""What the adapters call in place of HTTP, git and Apprise.

Each goes through a `line`. Its `reach()` gives the `Outside`, its `pause()` lets others come between, and its
`has_acted()` follows each effect, and says whether the answer is lost.
"""

import re
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

from wipgate.adapters._forge.client import ApiForge
from wipgate.adapters._forge.forge import ForgeAway, ForgeRefused
from wipgate.adapters._gate.forge import issues, landing, looking, publishing, questions, sync
from wipgate.adapters._gate.workspaces import accepting, bench
from wipgate.adapters._workspace import Remote, RemoteAway, bases
from wipgate.policy import _issues as lookups
from wipgate.policy._workspace import Accepted, Away, Conflict, Heads, Pushed, Refused
from wipgate.policy.landing import ReadChecks, Unreadable

from ..world import require
from .outside import BASE
from support.model_forge import WRITERS

ADDRESS = "https://forge.invalid"


@contextmanager
def standing_in(line):
    clock = SimpleNamespace(monotonic=lambda: line.clock().timestamp())
    stand_ins = {
        "time": (clock, [issues, landing, looking, publishing, questions, sync]),
        "landing_look": (Look, [landing, looking]),
        "issue_look": (Look, [issues, looking, questions]),
        "open_any_forge": (lambda *_: nullcontext(Api(line)), [bench]),
        "BareCopy": (partial(Bare, line), [accepting, bench, looking]),
        "Workspace": (Workspace, [bench]),
        "compare": (Bare.compare, [bases]),
        "updated": (Bare.updated, [bases]),
    }
    with ExitStack() as stack:
        for name, (stand_in, modules) in stand_ins.items():
            for module in modules:
                stack.enter_context(patch.object(module, name, stand_in))
        yield


@ApiForge.register
class Api:
    """`open_request` is the real one, down to its `post`."""

    base, token, path = ADDRESS, None, str

    def __init__(self, line):
        self.line, self.http = line, self

    def remote(self, repository):
        return Remote(f"{ADDRESS}/{repository}.git")

    remote_named = remote

    def pull_requests(self, repository, deadline):
        return Look(self, repository, deadline)

    def open_request(self, *arguments, since, deadline):
        self._since = since
        return ApiForge.open_request(self, *arguments, since=since, deadline=deadline)

    def post(self, _, wanted, *, deadline, retry):
        with Look(self, None, deadline).changing() as outside:
            outside.books.requested(outside, wanted["head"], self._since)
            return 201, {"number": outside.offer(wanted["head"], int(re.search(r"Closes #(\d+)", wanted["body"])[1]))}


class Look:
    """At the requests, at their landing and at the issues.

    The landing rule's questions are answered in no fixed order, so a pause among them would spoil a seed's replay.
    """

    def __init__(self, api, _, deadline):
        self.requests, self._line, self._deadline, self._last_look = self, api.line, deadline, {}

    @contextmanager
    def reading(self, part="all", *, pause=True):
        if pause:
            self._line.pause()
        with self._line.reach() as outside:
            if outside.down & {"all", part} or outside.now.timestamp() > self._deadline:
                raise ForgeAway("forge_away", "The forge gave no answer in time.")
            yield outside

    @contextmanager
    def changing(self):
        with self.reading() as outside:
            yield outside
        if self._line.has_acted():
            raise ForgeAway("forge_away", "The answer was lost.")

    def expect(self, _):
        pass

    def default_branch(self):
        return BASE

    def current(self, since):
        with self.reading() as outside:
            return [each.listed() for each in outside.pulls.values() if (each.closed_at or since) >= since]

    def numbered(self, number):
        with self.reading() as outside:
            return outside.pulls[number].listed()

    def request(self, number):
        self._line.pause()
        with self._line.reach() as outside:
            self._last_look[number] = outside.books.against_merging(outside, number)
            return outside.request(number)

    def checks(self, commit):
        with self._line.reach() as outside:
            return outside.answer(ReadChecks(commit))

    def log(self, check):
        with self._line.reach() as outside:
            return Unreadable("No answer.") if outside.down & {"all", "checks"} else f"log-{check.log}."

    def merge(self, number, head, _):
        with self.changing() as outside:
            if outside.land(number, head):
                outside.books.merged(number, self._last_look[number])
            elif not (pull := outside.pulls[number]).closed_at and pull.head == head:
                raise ForgeRefused("forge_refused", "It cannot be merged.")
            return outside.pulls[number].merged

    def comments(self, number):
        with self.reading() as outside:
            return tuple(outside.thread(number))

    def comment_once(self, number, marker, text):
        if not any(marker in each.body for each in self.comments(number)):
            with self.changing() as outside:
                require(all(marker not in each.body for each in outside.thread(number)), f"{marker} is posted twice")
                outside.say(number, "maintainer", f"{marker}\n{text}")

    def close(self, number):
        with self.changing() as outside:
            require(
                not outside.tracker.labelled("agent").get(number), f"the issue {number} is closed behind its people"
            )

    def labelled(self, label):
        with self.reading("issues") as outside:
            return tuple(outside.tracker.labelled(label).values())

    def issue(self, number):
        return self._look_up(lookups.ReadIssue(number), pause=False)

    def labelling(self, number, label):
        return self._look_up(lookups.ReadLabelling(number, label))

    def wording(self, number):
        return self._look_up(lookups.ReadWording(number))

    def blockers(self, number):
        return self._look_up(lookups.ReadBlockers(number))

    def may_push(self, login):
        return login in WRITERS

    def _look_up(self, lookup, *, pause=True):
        with self.reading("issues", pause=pause) as outside:
            return outside.tracker.answer(lookup)


class Bare:
    def __init__(self, line, root, remote):
        self.line, self.home, self.remote = line, Path(root, "api"), remote

    def heads(self):
        with self.line.reach() as outside:
            if outside.down & {"all", "git"}:
                raise RemoteAway("forge_away", "The forge is down.")
            return Heads(BASE, outside.branches | {BASE: outside.base[-1]})

    def fetch(self, heads, *_):
        return heads

    def has(self, _):
        return True

    def compare(self, head, base_head):
        with self.line.reach() as outside:
            return outside.compare(head, base_head)

    def updated(self, update, _):
        with self.line.reach() as outside:
            require(not outside.compare(update.head, update.base_head).conflicts, "wipgate resolves a conflict")
            outside.books.made_from[new := outside.merged(update.head, update.base_head)] = update.head
            return new

    def push(self, head, branch, expected):
        self.line.pause()
        with self.line.reach() as outside:
            if outside.down & {"all", "git"}:
                return Away("The forge is down.")
            if outside.branches[branch] != expected:
                return Refused("The branch has moved.")
            require(outside.has(head, expected), f"a push to {branch} is forced")
            outside.move(branch, head)
        return Away("The answer was lost.") if self.line.has_acted() else None


class Workspace:
    def __init__(self, bare, key):
        self._line, self.path = bare.line, bare.home / re.sub(r"\W", "-", key) / "files"

    def prepare(self, branch, _, published, *, superseded, merge_base):
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self._reach() as outside:
            return outside.prepare(str(self.path), branch, published, superseded, merge_base)

    def accept(self, _, *, may_be_done):
        with self._reach() as outside:
            if isinstance(found := outside.accept(str(self.path), may_be_done), Accepted):
                outside.books.job_passed(str(self.path))
        self._line.has_acted()
        return found

    def push(self, head):
        with self._reach() as outside:
            if isinstance(found := outside.publish(str(self.path), head), Conflict):
                outside.books.push_conflicted(str(self.path))
        return Away("The answer was lost.") if isinstance(found, Pushed) and self._line.has_acted() else found

    def remove(self):
        with self._reach() as outside:
            return outside.remove(str(self.path))

    def _reach(self):
        self._line.pause()
        return self._line.reach()


class Receiver:
    """`unconfirmed` has what the last message named, until its sender has had the time to record that."""

    key, name, letters_max = "receiver", "the receiver", 2000

    def __init__(self, line):
        self._line, self._unconfirmed = line, None

    def send(self, _, body):
        self.confirm()
        self._line.pause()
        with self._line.reach() as outside:
            if "receiver" in outside.down:
                return "It is down."
            named = outside.books.alerted(body)
        if self._line.has_acted():
            return "The answer was lost."
        self._unconfirmed = named
        return None

    def confirm(self):
        if named := self._unconfirmed:
            with self._line.reach() as outside:
                outside.books.confirmed(named)
        self._unconfirmed = None
