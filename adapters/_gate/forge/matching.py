"""Finding each task's pull request among those of its repository."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager

from wipgate.policy._sync import Finding, Found, PullRequest, Survey, Watch, bases_of, match, merged_into
from wipgate.policy._tasks import Task

from ..._errors import WipgateError
from ..._forge.pulls import PullRequests
from ..._store import indexes
from ..._store.protocol import Store
from ..lookup import known_task


class Matching:
    """It asks of one repository no more than its tasks need. A failure concerns only those that needed the answer."""

    def __init__(
        self,
        store: Store,
        repository: str,
        requests: PullRequests,
        watches: Mapping[Watch, Task],
        bases: Collection[str],
    ) -> None:
        self._store, self._repository, self._requests, self._watches = store, repository, requests, watches
        self._trunks = {name for task in watches.values() for name in bases_of(task, bases)}
        self.known: dict[int, PullRequest] = {}
        self._findings: dict[Watch, Finding] = {}

    def findings(self) -> dict[Watch, Finding]:
        if by_branch := [each for each in self._watches if each.link.pull_request is None]:
            with self._needed_by(by_branch):
                self._note(self._requests.current(min(each.since for each in by_branch)))
        self._requests.expect([each.link.pull_request for each in self._watches if each.link.pull_request])
        for each in self._watches:
            if (number := each.link.pull_request) is not None:
                with self._needed_by([each]):
                    self._note([self._requests.numbered(number)])
        survey = Survey(self.known.values(), self._trunks)
        own = {each: survey.own(task) for each, task in self._watches.items()}
        if merged := [each for each in own if merged_into(own[each]) - self._trunks]:
            with self._needed_by(merged):
                self._trunks.add(self._requests.default_branch())
                survey = Survey(self.known.values(), self._trunks)
        if stacked := [each for each in merged if each not in self._findings and merged_into(own[each]) - self._trunks]:
            with self._needed_by(stacked):
                survey = self._with_stacks([request for each in own.values() for request in each])
        return {each: self._findings.get(each) or match(task, survey) for each, task in self._watches.items()}

    def _with_stacks(self, own: list[PullRequest]) -> Survey:
        """Also the requests and the tasks that may carry merged work on."""
        merges = [each.merged_at for each in own if each.merged_at]
        since = min(merges + [each.since for each in self._watches])
        self._note(self._requests.current(since))
        with self._store.read() as transaction:
            owners = {
                name: known_task(transaction, name)
                for branch in merged_into(self.known.values()) - self._trunks
                for name in indexes.branch_owners(transaction, self._repository, branch, since)
            }
        watched = {task.name: task for task in self._watches.values()}
        return Survey(self.known.values(), self._trunks, (watched | owners).values())

    def _note(self, requests: list[PullRequest]) -> None:
        self.known |= {each.number: each for each in requests}

    @contextmanager
    def _needed_by(self, watches: list[Watch]) -> Iterator[None]:
        try:
            yield
        except WipgateError as error:
            self._findings |= dict.fromkeys(watches, Finding(Found.UNREADABLE, problem=str(error)))
