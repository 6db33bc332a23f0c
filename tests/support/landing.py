"""Tasks that the landing rule takes to a model forge, with no store and no process."""

from datetime import timedelta

from attrs import evolve

from wipgate.policy._tasks import Landing, Outcome, Workspace, is_closed, open_roles, with_closure
from wipgate.policy.landing import (
    LandingSettings,
    Merge,
    MergeWhen,
    PostReport,
    Reading,
    Repair,
    UpdateBranch,
    decide,
    note_refused,
    note_reported,
    note_update,
)
from wipgate.policy.tasks import Link, report

from support import NOW, records
from support.model_forge import ModelForge, passes

GREEN = LandingSettings(merge=MergeWhen.GREEN, checks=("tests",), settle_seconds=0)
APPROVED = evolve(GREEN, merge=MergeWhen.APPROVED)


def published(name="t", head="head", **fields):
    """A task whose developer has passed in a workspace, and whose request is open."""
    workspace = Workspace(host="here", path=name, base="main", accepted=head, published=head, requested=True)
    usual = {"workspace": workspace, "link": Link(name), "landing": Landing(review_since=records.BEFORE)}
    return records.task(records.ended(head=head), name=name, **usual | fields)


class Lander:
    """`rule` is `decide`, or a faulty one. `feedback` has each round's task, head and text."""

    def __init__(self, settings=GREEN, forge=None, rule=decide):
        self.settings, self.forge, self.rule = settings, forge or ModelForge(), rule
        self.tasks, self.holds, self.now = {}, [], NOW
        self.feedback, self.agent_runs = [], 0

    def wait(self, seconds):
        self.now += timedelta(seconds=seconds)

    def open(self, name, files=None, **fields):
        self.tasks[name] = published(name, self.forge.open(name, files or {name: "work"}), **fields)

    def move_base(self, files):
        """A person pushes to the base, and all checks end."""
        self.forge.push_base(self.forge.change(self.forge.base[-1], files))
        self.forge.end_ci()

    def develop_by_hand(self, name, files):
        self.forge.push(name, self.forge.change(self.forge.pulls[name].head, files))

    def seen(self, name):
        return self.tasks[name].landing.seen

    @property
    def in_flight(self):
        return [name for name, task in self.tasks.items() if not is_closed(task)]

    def read(self):
        """With the answers to all that the rule asks."""
        self.wait(0.001)
        names = [name for name in self.in_flight if not self.forge.pulls[name].merged]
        reading = Reading(self.now, {name: self.forge.request(name) for name in names}, {})
        while questions := [each for plan in self.plans(reading) for each in plan.questions]:
            assert reading.answers.keys().isdisjoint(questions), "It asks for what it was told."
            reading = evolve(reading, answers=reading.answers | {each: self.forge.answer(each) for each in questions})
        return reading

    def plans(self, reading):
        return self.rule(self.tasks.values(), reading, self.settings, now=self.now, holds=self.holds)

    def sync(self, reading=None):
        """Save what follows from a reading, by default a new one. It gives what is to be done on the forge."""
        for name in self.in_flight:
            if self.forge.pulls[name].merged and "all" not in self.forge.down:
                self.tasks[name] = with_closure(self.tasks[name], Outcome.MERGED, self.now)
        reading = reading or self.read()
        self.wait(0.001)
        effects = []
        for plan in self.plans(reading):
            self.tasks[name := plan.task.name] = plan.task
            for action in plan.actions:
                if isinstance(action, Repair):
                    self.feedback.append((name, reading.requests[name].head, action.feedback))
                else:
                    effects.append((name, action))
        return effects

    def do(self, name, action):
        task, forge = self.tasks[name], self.forge
        if "all" in forge.down:
            return
        match action:
            case UpdateBranch(head=head, base_head=tip):
                self.tasks[name] = note_update(task, action, new := forge.merged(head, tip), now=self.now)
                forge.push(name, new)
            case Merge(head=head) if forge.merge(name, head):
                self.tasks[name] = with_closure(task, Outcome.MERGED, self.now)
            case Merge(head=head):
                self.tasks[name] = note_refused(task, head, "It is protected.", now=self.now)
            case PostReport(marker=marker):
                if not any(marker in each.body for each in forge.pulls[name].comments):
                    forge.comment(name, "maintainer", f"/agent is done.\n{marker}", self.now)
                self.tasks[name] = note_reported(task, action)

    def work(self):
        for effect in (effects := self.sync()):
            self.do(*effect)
        return [action for _, action in effects]

    def due(self):
        return [name for name in self.in_flight if open_roles(task := self.tasks[name]) and not task.holds]

    def develop(self, name, *, mends=True, changes=True):
        """One job, and its push. An agent that `mends` takes a conflicting base in, and makes the tests pass."""
        forge, task = self.forge, self.tasks[name]
        head = forge.pulls[name].head
        if mends and forge.compare(head).conflicts:
            head = forge.merged(head, forge.base[-1])
        if changes:
            files, own = forge.commits[head].files, forge.compare(head).changed
            bad = [each for each in own if mends and not passes(files) and files[each] in ("bug", "left", "right")]
            head = forge.change(head, dict.fromkeys([*bad, f"{name}-notes"], f"after {head}"))
        forge.push(name, head)
        self.wait(1)
        self.agent_runs += 1
        task = evolve(task, dispatches=(*task.dispatches, job := records.job(fix_round=task.round, at=self.now)))
        task = report(task, job.id, records.file(job.id), verdict="pass", now=self.now, head=head).unwrap()
        self.tasks[name] = evolve(task, workspace=task.workspace and evolve(task.workspace, published=head))

    def run(self, steps=100, seconds=60):
        """With a sound forge and good agents, until all have landed. CI takes longer than one sync."""
        for _ in range(steps):
            if not self.in_flight:
                break
            self.work()
            self.work()
            for name in self.due():
                self.develop(name)
            self.forge.end_ci()
            self.wait(seconds)


def with_one(settings=GREEN, files=None, *, forge=None, **fields):
    """The task `t`, whose checks have ended."""
    lander = Lander(settings, forge)
    lander.open("t", files, **fields)
    lander.forge.end_ci()
    return lander
