"""Random lives of issues, with the steps of two syncs anywhere between."""

import random
from collections import Counter
from contextlib import suppress

import pytest
from attrs import evolve

from wipgate.policy import _issues as rules
from wipgate.policy._sync import Found
from wipgate.policy._tasks import is_closed, outcome
from wipgate.policy.tasks import close

from support.model_forge import WRITERS
from support.model_issues import Desk

LOOKUPS = ["ReadIssue", "ReadLabelling", "ReadWording", "ReadBlockers", "IsWriter", "ReadRequest"]


class Lives(Desk):
    """What must hold comes from what people have done, and never from the rule's record."""

    def __init__(self, seed, rule):
        super().__init__(rule)
        self.random, self.syncs, self.met = random.Random(seed), [iter(()), iter(())], Counter()
        # For each issue: the texts that writers have labelled, and how many of their labellings are unused.
        self.vouched, self.unused = {1: set(), 2: set()}, Counter()
        for _ in self.vouched:
            self.file(self.random.choice(["maintainer", "outsider"]), labelled_by=None)
        self.tickets[2].blockers = [1] * self.random.randrange(2)

    def live(self, steps):
        for _ in range(steps):
            # Within a forge's second, nobody can tell what came first.
            self.wait(self.random.choice([1, 1, 3]))
            if self.random.random() < 0.7:
                self.step_of_a_sync()
            else:
                self.something_happens(self.random.choice([1, 2]))
        self.down.clear()
        self.sync()
        self.follow_requests()
        for number, task in self.tasks.items():
            issue = self.tickets[number].issue
            assert is_closed(task) or (issue.open and issue.labels), "A task has outlived its issue."
            assert not (self.has_landed(task) and outcome(task) != "merged"), "Landed work is not merged."
            if not is_closed(task) and issue.author in WRITERS:
                assert self.brief(number).endswith(issue.body), "A task has an old text."
        return self.met

    def step_of_a_sync(self):
        which = self.random.choice([0, 0, 0, 1])
        try:
            next(self.syncs[which])
        except StopIteration:
            self.syncs[which] = self.steps()

    def something_happens(self, number):
        ticket, task = self.tickets[number], self.task(number)
        branch = task.link and task.link.branch
        is_open = self.requests.get(branch, [None])[0] is Found.OPEN
        match self.random.choice(
            [
                "label",
                "label",
                "label",
                "unlabel",
                "edit",
                "edit",
                "state",
                "work",
                "work",
                "merge",
                "reject",
                "give_up",
                "follow",
                "down",
            ]
        ):
            case "label":
                self.label(number, by := self.random.choice([*WRITERS, "outsider"]))
                if by in WRITERS:
                    self.vouched[number].add(ticket.issue.body)
                    self.unused[number] += 1
            case "unlabel":
                self.change(number, labels=())
            case "edit":
                self.change(number, body=f"Text {next(self.ids)}.")
            case "state":
                self.change(number, open=not ticket.issue.open)
            case "work" if task.admissions and not is_closed(task) and not task.dispatches:
                if not self.has_landed(task):
                    self.develop(number)
            case "merge" if is_open and (not is_closed(task) or task.closures[-1].provisional):
                self.merge(number, branch)
            case "reject" if is_open:
                self.requests[branch] = (Found.CLOSED, self.now)
            case "give_up" if task.admissions and not is_closed(task) and not task.link:
                self.tasks[number] = close(task, outcome="abandoned", now=self.now).unwrap()
            case "follow":
                self.follow_requests()
            case "down":
                self.down = set(self.random.sample(LOOKUPS, self.random.randrange(2)))

    def has_landed(self, task):
        return bool(task.link) and self.requests[task.link.branch][0] is Found.MERGED

    def save(self, number, plan):
        before, after, author = self.task(number), plan.task, self.tickets[number].issue.author
        super().save(number, plan)
        self.met[getattr(plan.news, "change", None) or "merged"] += 1
        if len(after.lives) > len(before.lives) or not before.admissions:
            self.met["again"] += bool(after.earlier)
            assert self.vouched[number], "A task comes from an outsider's label."
            assert self.unused[number], "One label has admitted a task twice."
            assert is_closed(before) or not before.admissions, "An open task is admitted twice."
            assert after.landing.from_outsider == (author not in WRITERS)
            self.unused[number] -= 1
        if author not in WRITERS:
            assert self.brief(number).split("\n\n")[1] in self.vouched[number], "A task has an outsider's later edit."
        if outcome(after) == "abandoned" and self.has_landed(after):
            # Only a merge that came after another cause, which the next sync corrects.
            merged_at = self.requests[after.link.branch][1].replace(microsecond=0)
            assert after.issue.dropped_at < merged_at, "A task that has landed is abandoned."


def run(seeds, rule=rules.judge_issue):
    return sum((Lives(seed, rule).live(300) for seed in seeds), Counter())


@pytest.mark.timeout(900)
@pytest.mark.parametrize("count", [100, pytest.param(3000, marks=pytest.mark.long)])
def test_no_task_comes_from_an_outsider_none_is_admitted_twice_and_none_that_landed_is_abandoned(count):
    met = run(range(count))
    print(met)
    assert min(met[each] for each in ("admitted", "again", "edited", "abandoned", "merged")) >= count / 20


def misled(kind, lie):
    """The rule, with one kind of answer twisted."""

    def rule(task, number, reading, passed, **given):
        answers = dict(reading.answers)
        for lookup in [each for each in answers if isinstance(each, kind)]:
            with suppress(TypeError):
                answers[lookup] = lie(answers[lookup], given["now"])
        return rules.judge_issue(task, number, evolve(reading, answers=answers), passed, **given)

    return rule


FAULTS = {
    "outsider's label": misled(rules.ReadLabelling, lambda found, _: evolve(found, writer=True)),
    "later edit": misled(rules.ReadWording, lambda found, now: evolve(found, since=now.replace(year=2000))),
    "twice": misled(rules.ReadLabelling, lambda found, now: evolve(found, id=str(now), at=now)),
    "has landed is abandoned": misled(rules.ReadRequest, lambda found, _: evolve(found, found=Found.OPEN)),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_found(fault):
    def fails(seed):
        try:
            run([seed], FAULTS[fault])
        except AssertionError as error:
            return fault in str(error)

    assert any(map(fails, range(100)))
