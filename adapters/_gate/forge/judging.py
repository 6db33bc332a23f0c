"""Putting what was read to the landing rule, and saving what it decides."""

from collections.abc import Collection

from wipgate.policy._landing import Answer, Plan, Question, Reading, Repair, decide, is_only_reread
from wipgate.policy._sync import watch
from wipgate.policy._tasks import Hold, Task
from wipgate.policy._update import Update

from ..._forge.client import ApiForge
from ..._forge.forge import Forge
from ..._store import notes, revisions, texts
from ..._store.protocol import Transaction
from ..lookup import known_task
from ..writing import save
from .looking import Look


def judge(look: Look, names: Collection[str], *, dry_run: bool = False) -> list[tuple[Task, Plan]]:
    """Each task that the look has a request of, as it was, and its plan. `names` are all of its repository's tasks."""
    if not look.requests:
        return []
    store, answers = look.setting.store, dict[Question, Answer]()
    secrets = secrets_of(look.setting.forge, look.repository)

    def plans(transaction: Transaction) -> list[tuple[Task, Plan]]:
        tasks = {name: known_task(transaction, name) for name in names}
        # A task that has since got another link, or been admitted again, was not read.
        same = {each.task for each in look.watches if watch(tasks[each.task], transaction.now()) == each}
        requests = {name: request for name, request in look.requests.items() if name in same}
        reading, settings = Reading(look.at, requests, answers), revisions.current(transaction).task_landing
        holds = notes.Notes(transaction).all(Hold).values()
        decided = decide(tasks.values(), reading, settings, now=transaction.now(), holds=holds, secrets=secrets)
        return [(tasks[plan.task.name], plan) for plan in decided if plan.task.name in requests]

    while True:
        with store.read() as transaction:
            judged = plans(transaction)
        if not (asked := {question for _, plan in judged for question in plan.questions} - answers.keys()):
            break
        answers |= {question: look.answer(question) for question in asked}
    if not dry_run:
        with store.write() as transaction:
            for before, plan in (judged := plans(transaction)):
                for repair in (each for each in plan.actions if isinstance(each, Repair)):
                    texts.put(transaction, repair.feedback)
                update = Update(before.name, before, plan.task)
                save(store, transaction, update, quietly=is_only_reread(before, plan.task))
    return judged


def secrets_of(forge: Forge, repository: str) -> frozenset[str]:
    # Asking the API for today's name would cost a request at every sync.
    remote = forge.remote_named if isinstance(forge, ApiForge) else forge.remote
    return remote(repository).all_secrets()
