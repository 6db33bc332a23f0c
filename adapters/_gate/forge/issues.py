"""Putting a repository's issues to their rule, and saving what it decides. The forge is read with no lock held."""

import time
from collections.abc import Iterator
from functools import partial
from typing import Any

from wipgate.policy import _issues as rules
from wipgate.policy._issues import Intake, IssuePlan, IssueReading, Lookup, issue_name, judge_issue
from wipgate.policy._landing import Unreadable
from wipgate.policy._sync import Followed, IssueNews, PassedOver
from wipgate.policy._tasks import Inputs, Task
from wipgate.policy._update import Update
from wipgate.policy._workspace import Away, Refused

from ..._errors import InputError, WipgateError
from ..._forge.client import ApiForge
from ..._forge.forge import Forge
from ..._forge.looks import issue_look
from ..._store import notes, tasks, texts
from ..._store.protocol import Transaction
from ..capturing import new_inputs
from ..lookup import in_force
from ..writing import save, with_arrival
from .failures import attempt
from .looking import Look, Setting


def with_issues(forge: Forge) -> ApiForge:
    if not isinstance(forge, ApiForge):
        raise InputError("invalid_option", "Plain git has no issues. They need a forge: GitHub, Gitea or Forgejo.")
    return forge


def follow_issues(
    setting: Setting, repository: str, intake: Intake, *, dry_run: bool
) -> Iterator[IssueNews | Followed]:
    store, deadline = setting.store, time.monotonic() + setting.timeout
    look, key = issue_look(with_issues(setting.forge), repository, deadline), f"{repository} {intake.label.casefold()}"
    with store.read() as transaction:
        at = transaction.now()
    try:
        listed = {each.number: each for each in look.labelled(intake.label)}
    except WipgateError as error:
        yield IssueNews(repository, None, problem=f"Its issues could not be read. {error}")
        return
    answers: dict[Lookup[Any], object] = {}
    reading = IssueReading(repository=repository, label=intake.label, at=at, listed=listed, answers=answers)

    def answer(lookup: Lookup[Any], task: Task) -> object:
        match lookup:
            case rules.ReadIssue(number):
                return look.issue(number)
            case rules.ReadLabelling(number, label):
                return look.labelling(number, label)
            case rules.ReadWording(number):
                return look.wording(number)
            case rules.ReadBlockers(number):
                return look.blockers(number)
            case rules.IsWriter(login):
                return look.may_push(login)
        assert isinstance(lookup, rules.ReadRequest)
        rest = setting._replace(timeout=deadline - time.monotonic())
        return Look(rest, repository, {lookup.watch: task}).findings[lookup.watch]

    with store.read() as transaction:
        revision, now, had = in_force(store, transaction), transaction.now(), _passed_over(transaction, key)
        still_open = {task.name: task for task in tasks.open_in(transaction, repository)}
        names = {number: issue_name(repository, number) for number in rules.to_judge(reading, still_open.values())}
        known = {name: still_open.get(name) or tasks.find(transaction, name) for name in names.values()}
    passed = {each.issue: each for each in had.issues} if had else {}

    def plan_for(number: int, task: Task | None, inputs: Inputs) -> IssuePlan:
        name = names[number]
        return judge_issue(
            task or Task(name), number, reading, passed.get(name), inputs=inputs, revision=revision, now=now
        )

    # One issue after another, so that a sync which runs out of time has still got somewhere.
    plans = {}
    for number, name in names.items():
        while (plan := plan_for(number, known[name], Inputs())).lookup:
            found = attempt(partial(answer, plan.lookup, plan.task))
            answers[plan.lookup] = Unreadable(found.words) if isinstance(found, Refused | Away) else found
        is_closed = plan.left_open and not dry_run and attempt(partial(look.close, number)) is None
        plans[number] = IssuePlan(plan.task) if is_closed else plan
    changed = [number for number, plan in plans.items() if plan.task != (known[names[number]] or Task(plan.task.name))]
    if not dry_run and (changed or _summed_up(plans) != had):
        with store.write() as transaction:
            revision, now = in_force(store, transaction), transaction.now()
            inputs = new_inputs(store, transaction, intake.profile)
            for number in changed:
                before = tasks.find(transaction, names[number])
                plans[number] = plan = plan_for(number, before, inputs)
                if plan.task != (was := before or Task(names[number])):
                    texts.put(transaction, plan.brief)
                    save(store, transaction, Update(was.name, before, with_arrival(transaction, was, plan.task)))
            save(store, transaction, Update(key, _passed_over(transaction, key), _summed_up(plans)), quietly=True)
    yield from (plan.news for plan in plans.values() if plan.news)


def _passed_over(transaction: Transaction, key: str) -> PassedOver | None:
    return notes.Notes(transaction).all(PassedOver).get(key)


def _summed_up(plans: dict[int, IssuePlan]) -> PassedOver | None:
    issues = tuple(plan.passed for plan in plans.values() if plan.passed)
    return PassedOver(issues) if issues else None
