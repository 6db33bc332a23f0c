"""Posting a developer's question on the forge, and hearing its answer."""

import time
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from wipgate.policy._issues import OpenQuestion, hear_answer, note_asked, open_question, question_text
from wipgate.policy._sync import IssueChange, IssueNews
from wipgate.policy._tasks import Task

from ..._forge.client import ApiForge
from ..._forge.looks import issue_look
from ..._store import tasks, texts
from ..._store.protocol import Store, Transaction
from ..lookup import known_task
from ..writing import rewrite
from .failures import attempt
from .judging import secrets_of
from .landing import under_claim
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
        if question.is_posted:
            outcome = attempt(partial(asking.hear, setting.timeout, dry_run=dry_run))
            change, what = IssueChange.ANSWERED, "Its answer could not be read"
        else:
            outcome = under_claim(setting.store, task.name, asking.post, outlasts_outage=True, is_due=asking.is_open)
            change, what = IssueChange.ASKED, "Its question is not posted"
        if not isinstance(outcome, bool):
            yield IssueNews(task.name, None, problem=f"{what}. {outcome.words}")
        elif outcome:
            yield IssueNews(task.name, change)


class _Asking(NamedTuple):
    store: Store
    forge: ApiForge
    name: str
    repository: str
    question: OpenQuestion

    def is_open(self, task: Task) -> bool:
        return open_question(task) == self.question

    def post(self, _: Task, deadline: float) -> bool:
        store, forge, name, repository, question = self
        with store.read() as transaction:
            text = question_text(texts.read(transaction, question.report), secrets_of(forge, repository))
        issue_look(forge, repository, deadline).comment_once(question.number, question.marker, text)
        rewrite(store, name, lambda task, at: note_asked(task, question, at.now()), quietly=True)
        return True

    def hear(self, timeout: float, *, dry_run: bool) -> bool:
        """Whether it is answered."""
        store, forge, name, repository, question = self
        comments = issue_look(forge, repository, time.monotonic() + timeout).comments(question.number)
        secrets = secrets_of(forge, repository)

        def heard(task: Task, at: Transaction) -> tuple[Task, str]:
            return hear_answer(task, question, comments, secrets, at.now())

        def keep(task: Task, at: Transaction) -> Task:
            after, text = heard(task, at)
            texts.put(at, text)
            return after

        with store.read() as transaction:
            after, _ = heard(before := known_task(transaction, name), transaction)
        if after != before and not dry_run:
            before, after = rewrite(store, name, keep)
        return after != before
