"""What must hold. It goes by what people did, what jobs were told and what reached the forge, and imports no rule."""

import re
from collections import Counter, defaultdict

from ..world import require
from support.model_forge import WRITERS
from support.model_issues import REPOSITORY

WORKFLOW = ".github/workflows/ci.yml"


def task_of(issue):
    return f"{REPOSITORY}#{issue}"


def issue_of(task):
    return int(task.rpartition("#")[2])


class Books:
    """`settings` is the section `task_landing`. All counters are by a task's name."""

    def __init__(self, settings):
        self.settings, self.merges = settings, 0
        # What people have done: a writer's labellings and the texts that had them, causes to abandon, and retries.
        self.labellings, self.vouched, self.drops, self.retries = Counter(), defaultdict(set), Counter(), Counter()
        # For each head that wipgate has made by merging the base, the one that it was made from.
        self.made_from, self._requested = {}, set()
        # The last job in each workspace, the rounds that have passed, what they answered, and who may go again.
        self._jobs, self._passed, self._answered, self._sent_back = {}, {}, set(), set()
        self.admitted, self.closed, self.open = Counter(), Counter(), set()
        # `_spells` counts the times that a look could find a task stuck anew, for each reason.
        self._stuck, self._spells, self._logged, self._logged_since_try = set(), Counter(), Counter(), set()
        self._alerted, self._unconfirmed = Counter(), Counter()

    def labelled(self, issue, by):
        if by in WRITERS:
            self.labellings[task_of(issue.number)] += 1
            self.vouched[task_of(issue.number)].add(issue.body)

    def retried(self, task):
        self.retries[task] += 1
        self._sent_back.add(task)

    def push_conflicted(self, path):
        self._sent_back.add(self._jobs[path][0])

    def job_begins(self, outside, job, life, round):
        task, told = job.task, job.feedback
        require("outsider" not in told, f"an outsider's words reach {task}: {told}")
        require(
            not re.search(r"### maintainer[^#]*/agent (is done|asks)", told),
            f"wipgate answers its own comment on {task}",
        )
        if outside.tracker.tickets[issue_of(task)].issue.author not in WRITERS:
            require(job.brief.split("\n\n")[1] in self.vouched[task], f"{task} has an outsider's later edit")
        causes = {(task, each) for each in re.findall(r"(?:word|log)-[\w-]+", told)}
        if "### A conflict" in told:
            causes.add((task, f"conflict {life} {outside.workspaces[job.workspace].seen}"))
        require(not causes & self._answered, f"a cause is answered twice: {causes & self._answered}")
        if (passed := self._passed.get((task, life))) is not None:
            has_cause = round > passed and (causes or task in self._sent_back)
            require(has_cause, f"an agent runs again on {task}, whose work had passed, and nothing has sent it back")
        self._jobs[job.workspace] = task, life, round, causes

    def job_passed(self, path):
        task, life, round, causes = self._jobs[path]
        self._passed[task, life] = round
        self._answered |= causes
        self._sent_back.discard(task)

    def requested(self, outside, branch, since):
        """`since` tells one life of a task from the next."""
        is_second = (branch, since) in self._requested or any(each.branch == branch for each in outside.open_pulls())
        require(not is_second, f"{branch} gets a second request")
        self._requested.add((branch, since))

    def against_merging(self, outside, number):
        """What speaks against it just now. Nobody can know what people do after the last look."""
        pull, when = outside.pulls[number], self.settings["merge"]
        issue, work = outside.tracker.tickets[pull.issue].issue, [pull.head]
        while work[-1] in self.made_from:
            work.append(self.made_from[work[-1]])
        verdicts = {each.author: each for each in pull.reviews if each.writer and each.state != "commented"}.values()
        is_approved = any(each.state == "approved" and each.head in work for each in verdicts)
        is_guarded = WORKFLOW in outside.compare(pull.head).changed or issue.author not in WRITERS
        found = {
            "unasked": when == "never",
            "unknown": outside.down - {"receiver"},
            "red": set(outside.checks[pull.head].values()) != {"passed"},
            "untested": not outside.has(pull.head, outside.base[-1]),
            "opposed": any(each.state == "changes_requested" for each in verdicts),
            "unapproved": (when == "approved" or is_guarded) and not is_approved,
            "unwanted": not (issue.open and issue.labels),
        }
        return [word for word, applies in found.items() if applies], self.merges

    def merged(self, number, last_look):
        against, merges = last_look
        require(not against, f"something {' and '.join(against)} is merged: {number}")
        require(merges == self.merges, f"another merge came between the last look at {number} and its merge")
        self.merges += 1

    def looked(self, stuck):
        """Just before a look for alerts. `stuck` has pairs of a task and its reason."""
        self._spells.update(stuck - self._stuck)
        self._stuck = stuck

    def may_have_looked(self, task, reason):
        """Where the looks are not known, and no people meddle: a task is stuck anew only after another try."""
        self._spells[task, reason] += (task, reason) not in self._logged_since_try

    def alerted(self, body):
        """It gives the tasks that the message names. Until it is confirmed, each may come once more."""
        tasks = Counter(re.findall(r"^(\S+) needs you", body, re.MULTILINE))
        self._alerted += tasks
        self._unconfirmed += tasks
        return tasks

    def confirmed(self, tasks):
        self._unconfirmed -= tasks

    def read(self, event):
        task, detail = event.task, event.detail
        if event.kind in ("reserved", "retried", "reopened"):
            self._stuck = {each for each in self._stuck if each[0] != task}
            self._logged_since_try = {each for each in self._logged_since_try if each[0] != task}
        match event.kind:
            case "admitted":
                require(self.labellings[task], f"{task} comes from an outsider's label")
                self.admitted[task] += 1
                require(self.admitted[task] <= self.labellings[task], f"one label has admitted {task} twice")
                self.open.add(task)
            case "reopened":
                self.open.add(task)
            case "closed":
                self.open.discard(task)
                self.closed[task, detail["outcome"]] += 1
                require(self.closed[task, "abandoned"] <= self.drops[task], f"{task} is abandoned, and nobody asked")
            case "moved" | "escalated" | "retried":
                most = self.settings["max_rounds"] + self.retries[task]
                require(detail["round"] <= most, f"{task} passes max_rounds")
            case "stuck":
                self._logged[key := (task, detail["reason"])] += 1
                self._logged_since_try.add(key)
                require(self._logged[key] <= self._spells[key], f"{key} is logged twice")

    def check_at_rest(self, outside):
        """Once nothing fails, and all has been done that needs no person."""
        require(not (silent := self._stuck - self._logged_since_try), f"these are stuck and not logged: {silent}")
        logged = Counter(task for task, _ in self._logged.elements())
        require(not (missed := logged - self._alerted), f"these alerts are lost: {missed}")
        require(not (twice := self._alerted - self._unconfirmed - logged), f"these alerts came twice: {twice}")
        landed = Counter(task_of(each.issue) for each in outside.pulls.values() if each.merged)
        for number, ticket in outside.tracker.tickets.items():
            task, is_wanted = task_of(number), ticket.issue.open and ticket.issue.labels
            require(landed[task] == self.closed[task, "merged"], f"the merges of {task} and its closings part")
            require(is_wanted or task not in self.open, f"{task} has outlived its issue")
            is_blocked = any(outside.tracker.tickets[each].issue.open for each in ticket.blockers)
            if is_wanted and ticket.labelling.writer and ticket.issue.author in WRITERS and not is_blocked:
                require(self.admitted[task], f"{task} is never admitted")
        left = {self._jobs[path][0] for path in outside.workspaces if path in self._jobs} - self.open
        require(not left, f"these closed tasks keep a workspace: {left}")
