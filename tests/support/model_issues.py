"""A repository's issues as plain values, and tasks that the rule for issues keeps in step with them."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import count

from attrs import evolve

from wipgate.policy import _issues as rules
from wipgate.policy._issues import Issue, IssueReading, Labelling, Wording, issue_name, judge_issue, to_judge
from wipgate.policy._landing import Unreadable
from wipgate.policy._sync import Finding, Found, follow_up, watch
from wipgate.policy.tasks import Inputs, Link, Task

from support import NOW, records
from support.model_forge import WRITERS

REPOSITORY = "acme/api"


@dataclass
class Ticket:
    issue: Issue
    edited_at: datetime
    labelling: Labelling | None = None
    blockers: list = field(default_factory=list)


class Tracker:
    """It knows nothing of the rule. Like a forge, it tells the time in whole seconds."""

    def __init__(self):
        self.now, self.ids, self.tickets = NOW, count(1), {}
        # For each branch, how its request stands, and when it has ended.
        self.requests = {}
        self.down, self.asked = set(), []

    def wait(self, seconds):
        self.now += timedelta(seconds=seconds)

    @property
    def second(self):
        return self.now.replace(microsecond=0)

    def file(self, author="maintainer", body="Soon.", *, labelled_by="maintainer"):
        number = len(self.tickets) + 1
        words = {"title": "Fix it", "body": body, "url": f"https://forge.invalid/issues/{number}"}
        issue = Issue(number=number, author=author, open=True, labels=(), updated_at=self.second, **words)
        self.tickets[number] = Ticket(issue, self.second)
        if labelled_by:
            self.label(number, labelled_by)
        return number

    def change(self, number, **changes):
        ticket = self.tickets[number]
        ticket.issue = evolve(ticket.issue, updated_at=self.second, **changes)
        if changes.keys() & {"title", "body"}:
            ticket.edited_at = self.second

    def label(self, number, by="maintainer"):
        self.change(number, labels=("Agent",))
        self.tickets[number].labelling = Labelling(id=str(next(self.ids)), by=by, writer=by in WRITERS, at=self.second)

    def merge(self, number, branch):
        self.requests[branch] = (Found.MERGED, self.now)
        self.change(number, open=False)

    def labelled(self, label):
        issues = (each.issue for each in self.tickets.values())
        return {each.number: each for each in issues if each.open and label in map(str.lower, each.labels)}

    def answer(self, lookup):
        self.asked.append(type(lookup).__name__)
        if type(lookup).__name__ in self.down:
            is_request = isinstance(lookup, rules.ReadRequest)
            return Finding(Found.UNREADABLE, problem="No answer.") if is_request else Unreadable("No answer.")
        match lookup:
            case rules.IsWriter(login):
                return login in WRITERS
            case rules.ReadRequest(watched):
                return self.finding(watched)
        ticket = self.tickets[lookup.number]
        return {
            rules.ReadIssue: ticket.issue,
            rules.ReadLabelling: ticket.labelling,
            rules.ReadWording: Wording(title=ticket.issue.title, body=ticket.issue.body, since=ticket.edited_at),
            rules.ReadBlockers: tuple(f"{REPOSITORY}#{n}" for n in ticket.blockers if self.tickets[n].issue.open),
        }[type(lookup)]

    def finding(self, watched):
        found, ended = self.requests.get(watched.link.branch, (Found.NONE, None))
        if found is Found.NONE or (ended and ended < watched.since):
            return Finding(Found.NONE)
        return Finding(found, (7,), merged_at=ended.replace(microsecond=0) if found is Found.MERGED else None)


class Desk(Tracker):
    """With a store in memory. `rule` is `judge_issue`, or a faulty one."""

    def __init__(self, rule=judge_issue):
        super().__init__()
        self.rule, self.tasks, self.texts, self.passed, self.news = rule, {}, {}, {}, []

    def task(self, number=1):
        return self.tasks.get(number) or Task(issue_name(REPOSITORY, number))

    def brief(self, number=1):
        return self.texts[self.task(number).brief]

    def reason(self, number=1):
        return self.passed[number].reason if number in self.passed else None

    def develop(self, number=1):
        """A developer passes, and its request is open."""
        task = self.task(number)
        job = records.ended(fix_round=task.round, id=f"job-{next(self.ids)}", at=self.now)
        link = task.link or Link(f"branch-{next(self.ids)}")
        self.tasks[number] = evolve(task, dispatches=(*task.dispatches, job), link=link, last_at=self.now)
        self.requests[link.branch] = (Found.OPEN, None)
        return link.branch

    def follow_requests(self):
        for number, task in self.tasks.items():
            if watched := watch(task, self.now):
                self.tasks[number] = follow_up(task, watched, self.finding(watched), now=self.now)[0]

    def steps(self, label="agent", inputs=None):
        """One sync. It yields wherever another process, or a person, may come between."""
        self.wait(0.001)
        reading = IssueReading(repository=REPOSITORY, label=label, at=self.now, listed={}, answers={})
        yield
        reading.listed.update(self.labelled(label))
        yield
        numbers, passed = to_judge(reading, self.tasks.values()), dict(self.passed)

        def plan_for(number, task):
            given = {"inputs": inputs or Inputs(), "revision": 3, "now": self.now}
            return self.rule(task, number, reading, passed.get(number), **given)

        for number, task in [(number, self.task(number)) for number in numbers]:
            while lookup := plan_for(number, task).lookup:
                reading.answers[lookup] = self.answer(lookup)
                yield
        self.wait(0.001)
        plans = {number: plan_for(number, self.task(number)) for number in numbers}
        self.passed = {number: plan.passed for number, plan in plans.items() if plan.passed}
        self.news = [plan.news for plan in plans.values() if plan.news]
        for number, plan in plans.items():
            if plan.task != self.task(number):
                self.save(number, plan)

    def save(self, number, plan):
        self.tasks[number] = plan.task
        if plan.brief:
            self.texts[plan.task.brief] = plan.brief

    def sync(self, **options):
        """It gives what it has asked beside the list."""
        self.asked = []
        list(self.steps(**options))
        return self.asked
