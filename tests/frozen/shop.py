"""The story's early hours: one repository's issues go towards their merges, and each stops at another point."""

import shutil
from contextlib import nullcontext
from datetime import timedelta
from pathlib import Path
from unittest.mock import MagicMock, Mock, patch

from attrs import evolve

from wipgate.adapters import Workspaces
from wipgate.adapters._gate.alerts import sending, watching
from wipgate.adapters._gate.forge import publishing, sync
from wipgate.adapters._gate.writing import rewrite
from wipgate.adapters._store import notes, texts
from wipgate.adapters._system.processes import this_process
from wipgate.policy._alerts import Outlets, claimed
from wipgate.policy._issues import check_intake
from wipgate.policy._queue import Selection, TroubleCause, WorkRecord, with_troubles
from wipgate.policy._sync import Finding, Found, follow_up, watch
from wipgate.policy._tasks import mind_silence, note_output
from wipgate.policy._workspace import Kept
from wipgate.policy.landing import Reading, Request, decide

from simulation.landing.outside import CHECKS, Outside
from simulation.landing.stand_ins import ADDRESS, Api, standing_in
from support import streams

SHOP = "acme/shop"
LANDING = {"merge": "green", "checks": list(CHECKS), "settle_seconds": 0}
OURS = {"repositories": [SHOP], "kinds": ["steady"]}


class Shop:
    """It is also the line of the stand-ins for the forge and git."""

    def __init__(self, gate, clock):
        self.gate, self._clock, self.root = gate, clock, Path("workspaces").absolute()
        self.outside, self.loses_answers = Outside(LANDING), False
        self.outside.books, self.tracker = MagicMock(), self.outside.tracker
        self.workspaces = Workspaces(ADDRESS, root=self.root)

    def clock(self):
        self.tracker.now = self._clock.now
        return self._clock.now

    def reach(self):
        self.clock()
        return nullcontext(self.outside)

    def pause(self):
        pass

    def has_acted(self):
        return self.loses_answers

    def wait(self, seconds):
        self._clock.now += timedelta(seconds=seconds)
        self.clock()

    def sync(self):
        options = {"root": self.root, "intake": check_intake("agent", [SHOP], None).unwrap(), "timeout": 600}
        sync.sync(self.gate._store, Api(self), dry_run=False, land=True, **options)
        list(publishing.publish_all(self.gate._store, self.workspaces, Selection()))
        self.wait(2)

    def develop(self, edits=None, verdict="pass", text="Done."):
        with self.gate.job(workspaces=self.workspaces, **OURS) as job:
            self.outside.edit(job.workspace, {f"notes-{job.task}": job.dispatch} | (edits or {}), mends=False)
            job.report(verdict=verdict, text=text)

    def issue(self, author="maintainer"):
        self.wait(2)
        number = self.tracker.file(author)
        self.sync()
        return number

    def request(self, edits=None, author="maintainer"):
        self.issue(author)
        self.develop(edits)
        return self.outside.pulls[max(self.outside.pulls)]


def tell(gate, clock):
    shop = Shop(gate, clock)
    with standing_in(shop):
        _landing(shop)
    shutil.rmtree(shop.root)
    _agent(gate)
    _other_forges(shop)


def _landing(shop):
    outside, tracker = shop.outside, shop.tracker
    shop.request()
    outside.end_ci()
    shop.sync()
    shop.sync()

    dropped, resumed = shop.request(), shop.request()
    for pull in (dropped, resumed):
        tracker.change(pull.issue, labels=())
    with patch.object(outside, "remove", lambda _: Kept(commands=("git fetch /srv/kept.bundle HEAD:kept-2",))):
        shop.sync()
    tracker.label(resumed.issue)
    shop.sync()
    shop.develop()

    failing, objected, talked_of, edited = shop.request({"b": "bug"}), shop.request(), shop.request(), shop.request()
    shop.request({"a": "one"})
    shop.request({"a": "two"})
    refused, unapproved = shop.request(author="outsider"), shop.request(author="outsider")
    asking = shop.issue()
    shop.develop(verdict="blocking", text="Which currency?")
    shop.issue()
    with patch.object(outside, "refuses", True):
        shop.develop()
    shop.issue()
    with patch.object(Api, "post", lambda *_, **__: (503, {})):
        shop.develop()
        outside.push_base(outside.change(outside.base[-1], {"a": "theirs"}))
        outside.end_ci(outside.base[-1], failing.head, objected.head, refused.head, unapproved.head)
        outside.end_ci(*(each.head for each in outside.open_pulls() if outside.compare(each.head).conflicts))
        for pull, state in (objected, "changes_requested"), (talked_of, "changes_requested"), (refused, "approved"):
            outside.review(pull.number, "colleague", state, outside.now)
        tracker.change(edited.issue, body="Sooner.")
        tracker.file("outsider", labelled_by="outsider")
        shop.sync()
        outside.end_ci(refused.head)
        outside.refuses = True
        for seconds in (0, 60, 130, 0):
            shop.wait(seconds)
            shop.sync()
        outside.say(asking, "maintainer", "/agent Euros.")
        shop.sync()
        others = [each.task for each in shop.gate.queue(**OURS).jobs if each.task != f"{SHOP}#{asking}"]
        for task in others:
            shop.gate.hold(task, reason="The question goes first.")
        shop.develop(verdict="blocking", text="With tax?")
        for task in others:
            shop.gate.resume(task)
        # The answer to its post is lost, so the claim stands.
        shop.loses_answers = True
        shop.sync()


def _other_forges(shop):
    """What the rules make of plain git, of a request that never came, and of a store with no `task_landing`."""

    def finds(name, finding):
        def follow(task, at):
            return follow_up(task, watch(task, at.now()), finding, now=at.now())[0]

        shop.gate.admit(name, repository="acme/plain", branch=name)
        with shop.gate.job(repositories=["acme/plain"], kinds=["steady"]):
            pass
        shop.wait(900)
        rewrite(shop.gate._store, name, follow)

    def look(task, at):
        request = Request(number=3, head="cd" * 20, conflict=False, checks=(), reviews=(), comments=())
        (plan,) = decide([task], Reading(at.now(), {task.name: request}, {}), None, now=at.now())
        return plan.task

    finds("pushed", Finding(Found.OPEN, head="cd" * 20))
    finds("missed", Finding(Found.NONE))
    rewrite(shop.gate._store, "pushed", look)


def _agent(gate):
    """Its output breaks off. Its task is to blame, once another has succeeded on that worker kind."""
    gate.admit("heard", repository="acme/agents", brief="Round the prices.", base="release")
    answer = {"id": "m2", "content": [], "usage": {"input_tokens": 30, "output_tokens": 4}}
    events = [
        streams.claude_result(permission_denials=[{"tool_name": "WebFetch"}]),
        streams.claude_says("", message=answer),
    ]
    with gate.job(repositories=["acme/agents"], kinds=["steady"]) as job:

        def hear(task, at):
            minded = mind_silence(task, job.dispatch, now=at.now())
            used = tuple(evolve(each, tokens=10) for each in minded.dispatches)
            return note_output(minded, job.dispatch, at.now(), evolve(minded, dispatches=used))

        rewrite(gate._store, "heard", hear, quietly=True)
        job.run(["printf", "%s", streams.stream(*events)], agent="claude")


def alert(gate):
    """A `work` has had trouble and has ended. One address was told, one is down, and a sender to a third has died."""
    store = gate._store
    receivers = [
        Mock(key=key, letters_max=20_000, **{"send.return_value": problem})
        for key, problem in {"told": None, "down": "It answers 503.", "claimed": None}.items()
    ]
    sending.enlist(store, receivers)
    with store.write() as transaction:
        (ended,) = notes.Notes(transaction).all(WorkRecord).values()
        lease = store.lease(name := "x-" + "1" * 20)
        selection = Selection(roles=["developer"], workspace=True, **OURS)
        own = {"name": "w-1", "host": "factory.example", "process": this_process(), "lease": name}
        living = evolve(ended, selection=selection, stopped_at=None, **own)
        troubles = {TroubleCause.FORGE: {SHOP: "The forge is down."}, TroubleCause.DISK: {"/srv": "It is full."}}
        notes.put(transaction, living.name, living := with_troubles(living, troubles, transaction.now()))
        notes.put(transaction, ended.name, evolve(ended, replaced=True))
    watching.log_concerns(store)
    with store.write() as transaction:
        notes.put(transaction, living.name, evolve(living, stopped_at=transaction.now()))
    lease.release()
    watching.log_concerns(store)
    for each in receivers[:2]:
        sending.send_due(store, None, each, flush=True)
    with store.write() as transaction:
        outlets = texts.value(transaction, Outlets)
        outlet = outlets.by_key["claimed"]
        outlet = claimed(outlet, outlet.after, "x-" + "0" * 20, is_leased=False)
        texts.put_value(transaction, outlets.having("claimed", outlet))
