"""One reading of a repository, from the forge and from git. No lock of the store is held meanwhile."""

import time
from collections.abc import Collection, Mapping
from typing import NamedTuple

from wipgate.policy._issues import present_brief
from wipgate.policy._landing import (
    Answer,
    Compare,
    Comparison,
    Question,
    ReadBrief,
    ReadChecks,
    Request,
    Unreadable,
    branch_request,
    unread_request,
)
from wipgate.policy._sync import Finding, Found, Watch
from wipgate.policy._tasks import Task
from wipgate.policy._workspace import Heads, base_for

from ..._errors import WipgateError, accepted
from ..._files.paths import File
from ..._forge.branches import Branches
from ..._forge.client import ApiForge
from ..._forge.forge import Forge
from ..._forge.looks import issue_look, landing_look
from ..._forge.pulls import PullRequests
from ..._lazy import lazy_property
from ..._store.protocol import Store
from ..._workspace import BareCopy, bases
from ..workspaces.root import root_of
from .matching import Matching

Watches = Mapping[Watch, Task]


class Setting(NamedTuple):
    """`root` has the bare copies. A repository is read for at most `timeout` seconds."""

    store: Store
    forge: Forge
    bases: Collection[str]
    root: File | None
    timeout: float


class Look:
    """It asks each thing once, and only if it is needed. Take a new one to see what has changed."""

    def __init__(self, setting: Setting, repository: str, watches: Watches) -> None:
        self.setting, self.repository, self.watches = setting, repository, watches
        forge, deadline = setting.forge, time.monotonic() + setting.timeout
        self._deadline = deadline
        self.api = landing_look(forge, repository, deadline) if isinstance(forge, ApiForge) else None
        self._branches = {each.task: each.link.branch for each in watches}
        self._listed: Heads | WipgateError | None = None
        self._fetched: dict[str, Heads | WipgateError] = {}
        with setting.store.read() as transaction:
            self.at = transaction.now()
        self.findings = self._of_requests(self.api.requests) if self.api else self._of_branches()

    @lazy_property
    def bare(self) -> BareCopy:
        return BareCopy(root_of(self.setting.store, self.setting.root), self.setting.forge.remote(self.repository))

    @lazy_property
    def requests(self) -> dict[str, Request]:
        """The open ones, by their tasks' names."""
        found = {each.task: self._request(task, self.findings[each]) for each, task in self.watches.items()}
        return {name: request for name, request in found.items() if request}

    def branch(self, task: str) -> str | None:
        """That of its request, unless that is a fork's."""
        return self._branches[task]

    def heads(self, base: str) -> Heads:
        """The bare copy then has that base and the tasks' branches. A forge that fails is not asked again."""
        if base not in self._fetched:
            try:
                self._listed = self._listed or self.bare.heads()
                if isinstance(self._listed, Heads):
                    self._listed = self.bare.fetch(self._listed, base, *filter(None, self._branches.values()))
            except WipgateError as error:
                self._listed = error
            self._fetched[base] = self._listed
        if isinstance(found := self._fetched[base], WipgateError):
            raise found
        return found

    def answer(self, question: Question) -> Answer:
        try:
            if isinstance(question, Compare):
                return self._compare(question)
            if isinstance(question, ReadBrief):
                return self._brief(question)
            if self.api is None:
                return ()
            return (
                self.api.checks(question.commit) if isinstance(question, ReadChecks) else self.api.log(question.check)
            )
        except WipgateError as error:
            return Unreadable(str(error))

    def _of_requests(self, requests: PullRequests) -> dict[Watch, Finding]:
        matching = Matching(self.setting.store, self.repository, requests, self.watches, self.setting.bases)
        findings = matching.findings()
        for each, finding in findings.items():
            for request in map(matching.known.__getitem__, finding.pull_requests[:1]):
                self._branches[each.task] = None if request.fork else request.branch
        return findings

    def _of_branches(self) -> dict[Watch, Finding]:
        try:
            branches = Branches(self.bare, self.watches.values(), self.setting.bases, self.setting.timeout)
        except WipgateError as error:
            return dict.fromkeys(self.watches, Finding(Found.UNREADABLE, problem=str(error)))
        self._listed = branches.heads
        return {each: branches.finding(task, self.at) for each, task in self.watches.items()}

    def _request(self, task: Task, finding: Finding) -> Request | None:
        if finding.found not in (Found.OPEN, Found.DRAFT):
            return unread_request(task, finding)
        if self.api:
            return self.api.request(finding.pull_requests[0])
        assert isinstance(self._listed, Heads)
        return branch_request(task, finding, task.inputs.base or self._listed.default)

    def _brief(self, question: ReadBrief) -> Answer:
        if not isinstance(forge := self.setting.forge, ApiForge):
            return Unreadable("Plain git cannot read its issue.")
        try:
            issue = issue_look(forge, self.repository, self._deadline).issue(question.number)
        except WipgateError as error:
            return Unreadable(f"Its issue could not be read. {error}")
        return present_brief(issue, question.label)

    def _compare(self, question: Compare) -> Comparison:
        heads = self.heads(question.base)
        base_head = heads.branches[accepted(base_for(heads, question.base))]
        if question.head not in heads.branches.values() and not self.bare.has(question.head):
            raise WipgateError("unknown_commit", f"No branch of {self.repository} is at its head {question.head}.")
        return bases.compare(self.bare, question.head, base_head)
