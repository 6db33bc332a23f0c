"""Posting a developer's question on the forge, and hearing its answer."""

import time
from collections.abc import Callable, Iterator

from wipgate.policy._issues import OpenQuestion, hear_answer, note_asked, open_question, question_text
from wipgate.policy._landing import ACT_SECONDS, claim, release
from wipgate.policy._sync import IssueChange, IssueNews
from wipgate.policy._tasks import Task
from wipgate.policy._update import Update

from ..._errors import StoreError, WipgateError
from ..._forge.client import ApiForge
from ..._forge.forge import ForgeRefused
from ..._forge.looks import issue_look
from ..._store import tasks, texts
from ..._store.protocol import Store, Transaction
from ..lookup import known_task
from ..writing import save
from .judging import secrets_of
from .looking import Setting


def follow_questions(setting: Setting, repository: str, *, dry_run: bool, post: bool) -> Iterator[IssueNews]:
    if not isinstance(forge := setting.forge, ApiForge):
        return
    with setting.store.read() as transaction:
        in_flight = tasks.in_flight_in(transaction, repository)
    for task in in_flight:
        if (question := open_question(task)) is None or not (question.is_posted or post):
            continue
        asking = _Asking(setting.store, forge, task.name, repository, question)
        try:
            if change := asking.hear(setting.timeout, dry_run) if question.is_posted else asking.post():
                yield IssueNews(task.name, change)
        except StoreError:
            raise
        except WipgateError as error:
            what = "Its answer could not be read" if question.is_posted else "Its question is not posted"
            yield IssueNews(task.name, None, problem=f"{what}. {error}")


class _Asking:
    def __init__(self, store: Store, forge: ApiForge, name: str, repository: str, question: OpenQuestion) -> None:
        self._store, self._forge, self._name, self._repository, self._question = (
            store,
            forge,
            name,
            repository,
            question,
        )
        self._secrets = secrets_of(forge, repository)

    def post(self) -> IssueChange | None:
        """Under the repository's claim, so that two do not post at once. With no reply, that is left to run out."""
        question, deadline = self._question, time.monotonic() + ACT_SECONDS
        claimed = self._change(
            lambda task, at: claim(task, tasks.in_flight(at), at.now()) if open_question(task) == question else task
        )
        if claimed is None:
            return None
        with self._store.read() as transaction:
            text = question_text(texts.read(transaction, question.report), self._secrets)
        try:
            issue_look(self._forge, self._repository, deadline).comment_once(question.number, question.marker, text)
        except ForgeRefused:
            self._change(lambda task, _: release(task, claimed.landing.claimed_at))
            raise
        self._change(lambda task, at: note_asked(release(task, claimed.landing.claimed_at), question, at.now()))
        return IssueChange.ASKED

    def hear(self, timeout: float, dry_run: bool) -> IssueChange | None:
        comments = issue_look(self._forge, self._repository, time.monotonic() + timeout).comments(self._question.number)

        def heard(task: Task, at: Transaction) -> tuple[Task, str]:
            return hear_answer(task, self._question, comments, self._secrets, at.now())

        def keep(task: Task, at: Transaction) -> Task:
            after, text = heard(task, at)
            texts.put(at, text)
            return after

        with self._store.read() as transaction:
            is_answered = heard(task := known_task(transaction, self._name), transaction)[0] != task
        return IssueChange.ANSWERED if is_answered and (dry_run or self._change(keep, quietly=False)) else None

    def _change(self, rule: Callable[[Task, Transaction], Task], *, quietly: bool = True) -> Task | None:
        """None if nothing has changed."""
        with self._store.write() as transaction:
            after = rule(before := known_task(transaction, self._name), transaction)
            save(self._store, transaction, Update(self._name, before, after), quietly=quietly)
        return None if after == before else after
