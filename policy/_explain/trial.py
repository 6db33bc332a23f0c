"""A task and its facts as they would be after some steps, by the transitions that their commands run."""

from collections.abc import Iterable, Mapping
from typing import Any

from attrs import evolve, frozen
from returns.result import Result, Success

from .. import _tasks as tasks
from .._budgets import without_job
from .._capacity import Snapshot, Standing
from .._config import Config, max_rounds_of, parse_config, to_document
from .._readiness import FOR_OTHER_TASKS, Action, Case, Facts, Reading, Remedy, case_of, shared_holds
from .._tasks import BoundFile, Delivery, Outcome, Task, is_closed, standing

# It stands for whichever report will be bound. No path is empty.
_REPORT = BoundFile("", "to come")


@frozen(unsafe_hash=False)
class Trial:
    """`in_force` holds once the task is not in flight. `settled_as` is taken where a step leaves that open."""

    task: Task
    facts: Facts
    others: Mapping[str, Task]
    in_force: Config | None
    settled_as: Delivery = Delivery.APPLIED

    @property
    def case(self) -> Case:
        return case_of(self.task, self.facts)

    def other(self, name: str) -> Task:
        """Of a task whose record was not given, nothing is known."""
        return self.others.get(name) or Task(name)

    def informed(self, case: Case) -> Case:
        """With the records of the other tasks, for its remedies."""
        return evolve(case, facts=evolve(case.facts, dependencies={**self.others, **case.facts.dependencies}))

    def after(self, steps: Iterable[Remedy]) -> "Trial | None":
        """None if a transition refuses one of the steps."""
        trial = self
        changed: dict[str, Task] = {}
        for step in steps:
            if step.action in FOR_OTHER_TASKS:
                name = str(step.subject)
                changed[name] = _finished(self, self.other(name))
            elif (moved := _apply(trial, step).value_or(None)) is None:
                return None
            else:
                trial = moved
        if trial.task != self.task:
            changed[trial.task.name] = trial.task
        return _recounted(trial, changed) if changed else trial


def _finished(trial: Trial, task: Task) -> Task:
    now = trial.facts.now
    for job in task.dispatches:
        if job.runs_from_queue:
            task = tasks.give_up(task, job.id, now=now).unwrap()
    for job in task.unsettled:
        task = tasks.settle(task, job.id, trial.settled_as, now=now).unwrap()
    for enrollment in task.active_enrollments:
        task = tasks.resolve(task, enrollment.id, now=now).unwrap()
    return task if is_closed(task) else tasks.close(task, outcome=Outcome.MERGED, now=now).unwrap()


def _recounted(trial: Trial, changed: Mapping[str, Task]) -> Trial:
    facts = trial.facts
    rows = [(name, *row) for name, row in facts.snapshot._tasks.items() if name not in changed]
    for name, task in changed.items():
        if found := standing(task):
            rows.append((name, task.repository, found is Standing.INTEGRATION))
    dependencies = {name: changed.get(name, task) for name, task in facts.dependencies.items()}
    snapshot = Snapshot.of(rows)
    lanes = {lane: [name for name in names if name in snapshot] for lane, names in facts.lanes.items()}
    return evolve(trial, facts=evolve(facts, snapshot=snapshot, dependencies=dependencies, lanes=lanes))


def _apply(trial: Trial, step: Remedy) -> Result[Trial, Any]:
    task, facts, now, subject = trial.task, trial.facts, trial.facts.now, str(step.subject)
    max_rounds = max_rounds_of(trial.in_force, task.repository)
    name, repository = (step.hold.name, step.hold.repository) if step.hold else (None, None)

    def knowing(**changes: Any) -> Result[Trial, Any]:
        return Success(evolve(trial, facts=evolve(facts, **changes)))

    def become(changed: Task) -> Trial:
        left_flight = standing(task) and not standing(changed)
        return evolve(trial, task=changed, facts=evolve(facts, config=trial.in_force) if left_flight else facts)

    match step.action:
        case Action.RESUME:
            return tasks.resume(task, name=name).map(become)
        case Action.RESUME_ALL:
            shared = shared_holds(facts, task.repository)
            return knowing(hold=None, holds=tasks.without_hold(shared, name, repository))
        case Action.SETTLE:
            return tasks.settle(task, subject, trial.settled_as, now=now, max_rounds=max_rounds).map(become)
        case Action.SETTLE_NOT_SENT:
            return tasks.settle(task, subject, Delivery.NOT_SENT, now=now, max_rounds=max_rounds).map(become)
        case Action.GIVE_UP | Action.FINISH_JOB:
            relieved = evolve(facts, ledger=facts.ledger and without_job(facts.ledger, subject, now))
            is_own = step.action is Action.GIVE_UP and task.dispatch(subject)
            ended = tasks.give_up(task, subject, now=now, max_rounds=max_rounds) if is_own else Success(task)
            return ended.map(lambda changed: evolve(trial, task=changed, facts=relieved))
        case Action.RESOLVE:
            return tasks.resolve(task, subject, now=now).map(become)
        case Action.ADMIT_AGAIN | Action.DROP_EXCLUSIONS:
            inputs = _captured_anew(trial)
            if step.action is Action.DROP_EXCLUSIONS:
                inputs = evolve(inputs, exclude_kinds=())
            admitted = tasks.admit(task, repository=None, now=now, inputs=inputs, again=True, max_rounds=max_rounds)
            return admitted.map(become)
        case Action.RETRY | Action.NEW_ROUND:
            return tasks.retry(task, now=now, new_round=step.action is Action.NEW_ROUND).map(become)
        case Action.GIVE_FEEDBACK:
            return tasks.retry(task, now=now, feedback="any").map(become)
        case Action.BIND_EVIDENCE:
            read = evolve(facts, digests={**facts.digests, _REPORT.path: _REPORT.sha256})
            return tasks.bind_evidence(task, subject, _REPORT).map(lambda bound: evolve(trial, task=bound, facts=read))
        case Action.RECORD_QUOTA:
            return knowing(quota=[*(each for each in facts.quota if each.kind != subject), Reading(subject, 1, now)])
        case Action.WAIT:
            return knowing(now=max(now, step.until or now))
        case Action.RAISE_BUDGET:
            document = to_document(facts.in_force or facts.config or Config())
            document["task_budgets"][int(subject)] = step.budget
            return parse_config(document).bind(lambda config: knowing(in_force=config))
        case Action.REPLAN | Action.RUN_QUEUE | Action.RUN_IN_WORKSPACE:
            return Success(become(evolve(task, plan=())))
        case Action.START_FROM_EXECUTOR:
            inside = {name: evolve(each, contains_caller=name == subject) for name, each in facts.executors.items()}
            return knowing(executors=inside, session=None)
        case Action.RAISE_LIMITS | Action.ADD_EXCEPTION:
            return parse_config(_edited(facts.config or Config(), step)).bind(lambda config: knowing(config=config))
        case _:
            # What comes of it cannot be known here, so its obstacle stays.
            return Success(trial)


def _captured_anew(trial: Trial) -> tasks.Inputs:
    inputs, probe = trial.task.inputs, trial.case.probe
    now = {file: evolve(file, sha256=digest) for file in inputs.files if (digest := trial.facts.digests.get(file.path))}
    return tasks.recaptured(inputs, now, probe.record.binding if probe else None)


def _edited(config: Config, step: Remedy) -> dict[str, Any]:
    document = to_document(config)
    for setting in step.settings:
        place = document
        for key in setting.path[:-1]:
            place = place.setdefault(key, {})
        place[setting.path[-1]] = setting.after
    if step.exception:
        block = document["backpressure"]
        kept = [each for each in block["exceptions"] if each["task"] != step.exception["task"]]
        block["exceptions"] = [*kept, dict(step.exception)]
    return document
