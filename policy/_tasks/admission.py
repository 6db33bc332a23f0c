"""A task's beginning and end, and where its work lands."""

from collections.abc import Sequence
from datetime import datetime

from attrs import evolve
from returns.result import Result, Success

from .._config import MAX_ROUNDS
from .._names import branch_problem, name_problem, repository_name, task_name
from .._refusal import Refusal, refuse, shown
from .inputs import Inputs, input_problems, same_request
from .landing import Landing
from .phases import advance, move
from .summary import is_closed, standing
from .task import Admission, Link, Outcome, OutcomeName, Task, next_time, with_closure


def register(task: Task, *, now: datetime, repository: str | None = None) -> Result[Task, Refusal]:
    """Make a task known before its inputs are, so that it shows in the views and others can come after it.

    Args:
        task: The task; `Task(name)` for a new one.
        now: The time, with a zone.
        repository: Its `owner/name`, if that is known yet.

    Returns:
        The registered task, or a refusal of a bad name or of another repository than it has.
    """
    is_known = bool(task.admissions or task.registered_at)
    return place(task, repository).map(
        lambda placed: placed if is_known else evolve(placed, registered_at=next_time(task, now))
    )


def admit(
    task: Task,
    *,
    repository: str | None,
    now: datetime,
    inputs: Inputs | None = None,
    revision: int = 1,
    again: bool = False,
    max_rounds: int = MAX_ROUNDS,
) -> Result[Task, Refusal]:
    """Capture a task's inputs, so that it can be started. It takes no slot, and a repeat changes nothing.

    Args:
        task: The task; `Task(name)` for a new one.
        repository: Its `owner/name`, or None to keep the one that it has.
        now: The time, with a zone.
        inputs: What it is admitted with; by default what it has.
        revision: The number of the configuration in force.
        again: Admit it anew, as its next generation. An open task keeps its progress, and a closed one starts afresh.
        max_rounds: That of `task_landing`, should a blocking report now begin a round.

    Returns:
        The admitted task, or a refusal: `invalid_input`, `repository_required`, `repository_mismatch`,
        `inputs_differ` (other inputs need `again`) or `task_unsettled`.
    """
    inputs = task.inputs if inputs is None else inputs
    if problem := next(input_problems(task.name, inputs), None):
        return refuse("invalid_input", problem)
    if again and (obstacle := _against_readmission(task)):
        return refuse("task_unsettled", f"{shown(task.name)} cannot be admitted again: {obstacle}")

    def capture(placed: Task) -> Result[Task, Refusal]:
        if placed.repository is None:
            return refuse("repository_required", f"The repository of {shown(task.name)} is not known. Name it.")
        if task.workspace and not is_closed(task) and (inputs.checkout or placed.repository != task.repository):
            return refuse("has_workspace", f"{shown(task.name)} has a workspace, and keeps that until it is closed.")
        if task.repository not in (None, placed.repository):
            # In another repository the same number is someone else's request.
            placed = evolve(placed, link=None, landing=Landing(), issue=None)
        if again or not task.admissions:
            admission = Admission((task.generation or 0) + 1, next_time(task, now), revision, inputs)
            return Success(
                _reopened(task, placed, admission)
                if again and is_closed(task)
                else _renewed(placed, admission, max_rounds)
            )
        if same_request(task.inputs, inputs):
            return Success(task)
        return refuse(
            "inputs_differ", f"{shown(task.name)} is admitted with other inputs. To change them, admit it again."
        )

    may_move = again and repository is not None and not standing(task)
    return place(evolve(task, repository=None) if may_move else task, repository).bind(capture)


def admit_to_start(
    task: Task, *, repository: str, now: datetime, inputs: Inputs, revision: int
) -> Result[Task, Refusal]:
    """A start that names a repository admits the task, unless it was registered: then its inputs are still to come."""
    if task.admissions or task.registered_at:
        return place(task, repository)
    return admit(task, repository=repository, now=now, inputs=inputs, revision=revision)


def _reopened(task: Task, placed: Task, admission: Admission) -> Task:
    """Its earlier life stays in the repository that it had."""
    earlier = (*task.earlier, evolve(task, earlier=(), hold=None, named_holds=()))
    return Task(
        task.name,
        repository=placed.repository,
        admissions=(admission,),
        hold=task.hold,
        named_holds=task.named_holds,
        priority=task.priority,
        lane=task.lane,
        brief=task.brief,
        issue=placed.issue and evolve(placed.issue, outdated=None, dropped_at=None, goes_on_from=None),
        landing=Landing(from_outsider=task.landing.from_outsider),
        last_at=admission.at,
        earlier=earlier,
    )


def _renewed(task: Task, admission: Admission, max_rounds: int) -> Task:
    """An open task keeps its progress. Its plan goes, since the exclusions may have changed."""
    evidence = tuple(each for each in task.evidence if each.domain in admission.inputs.specialists)
    renewed = evolve(
        task, admissions=(*task.admissions, admission), plan=(), evidence=evidence, obstacle=None, last_at=admission.at
    )
    if task.moves:
        renewed = move(renewed, task.stage, admission.at, code=task.exception)
    return advance(renewed, admission.at, max_rounds)


def place(task: Task, repository: str | None) -> Result[Task, Refusal]:
    """The task with its repository. One that is known never changes, or a task could dodge its limit."""

    def into(name: str) -> Result[Task, Refusal]:
        if task.repository == name:
            return Success(task)
        if task.repository is None:
            return Success(evolve(task, repository=name))
        return refuse(
            "repository_mismatch",
            f"{shown(task.name)} belongs to {task.repository}, not {name}. "
            "To move it, admit it again while it is not in flight.",
        )

    named = task_name(task.name)
    return named.bind(lambda _: Success(task) if repository is None else repository_name(repository).bind(into))


def close(task: Task, *, outcome: OutcomeName, now: datetime) -> Result[Task, Refusal]:
    """Record how a task ended, which frees its slot. A repeat changes nothing.

    An unsettled dispatch or an active enrollment keeps even a closed task in flight; `summarize` names them.

    Args:
        task: The task.
        outcome: `merged` or `abandoned`.
        now: The time, with a zone.

    Returns:
        The closed task, or the refusal `already_closed` if it is closed with the other outcome.
    """
    if outcome not in tuple(Outcome):
        return refuse("invalid_outcome", f"The outcome must be merged or abandoned, not {shown(outcome)}.")
    if not is_closed(task):
        return Success(with_closure(task, Outcome(outcome), now))
    if (recorded := task.closures[-1].outcome) != outcome:
        return refuse("already_closed", f"{shown(task.name)} is closed as {recorded}. To reopen it, admit it again.")
    # This confirms what `sync` could still have withdrawn.
    return Success(with_closure(task, recorded, now) if task.closures[-1].provisional else task)


def _against_readmission(task: Task) -> str | None:
    if task.unsettled:
        return f"its dispatch {task.unsettled[0].id} is {task.unsettled[0].status}. Settle that first."
    # A reopened task must pass capacity, which it would not if a worker still held its slot.
    if is_closed(task) and task.active_enrollments:
        return f"its enrollment {task.active_enrollments[0].id} is active. Resolve that first."
    if running := [job.id for job in task.live if job.runs_from_queue]:
        return f"its job {running[0]} still runs. Let it end, or cancel it."
    return None


NUMBER_MAX = 2**63 - 1
PRIORITY_MAX = 1_000_000_000
BRIEF_BYTES_MAX = 64 * 1024


def link(task: Task, *, branch: str | None = None, pull_request: int | None = None) -> Result[Task, Refusal]:
    """Another branch drops the number; the same one, as a loop gives it, does not."""
    if branch is None and pull_request is None:
        return Success(task)
    if branch is not None and (problem := branch_problem(branch)):
        return refuse("invalid_branch", f"The branch {shown(branch)} {problem}.")
    if pull_request is not None and (type(pull_request) is not int or not 0 < pull_request <= NUMBER_MAX):
        return refuse("invalid_pull_request", f"A pull request is a number from 1, not {shown(pull_request)}.")
    if task.workspace and task.workspace.published and task.link and branch not in (None, task.link.branch):
        return refuse(
            "has_workspace", f"{shown(task.name)} has published its work on {task.link.branch}, and stays there."
        )
    had = task.link if task.link and branch in (None, task.link.branch) else Link(branch)
    return Success(evolve(task, link=Link(had.branch, pull_request or had.pull_request)))


def check_base(base: str, owners: Sequence[str]) -> Result[str, Refusal]:
    """`owners` are the tasks that are linked to that branch."""
    if owners:
        words = f"The base {shown(base)} is the branch of {shown(owners[0])}. To build on a task, come after it."
        return refuse("invalid_base", words)
    return Success(base)


def arrange(
    task: Task, *, priority: int | None = None, lane: str | None = None, brief: str | None = None
) -> Result[Task, Refusal]:
    """Set a task's priority, lane or brief, at any time. What is not given stays as it was.

    Args:
        task: The task.
        priority: Higher goes first; 0 is the default.
        lane: Tasks of one repository and lane are in flight one at a time. "" takes it out of its lane.
        brief: A key to the text that says what the task is about, wherever you keep that. "" drops it.

    Returns:
        The task, or a refusal: `invalid_priority` or `invalid_lane`.
    """
    if priority is not None and (type(priority) is not int or abs(priority) > PRIORITY_MAX):
        words = f"A priority is a whole number from -{PRIORITY_MAX:,} to {PRIORITY_MAX:,}, not {shown(priority)}."
        return refuse("invalid_priority", words)
    if lane not in (None, "") and (problem := name_problem(lane)):
        return refuse("invalid_lane", f"The lane {shown(lane)} {problem}.")
    return Success(
        evolve(
            task,
            priority=task.priority if priority is None else priority,
            lane=task.lane if lane is None else lane or None,
            brief=task.brief if brief is None else brief or None,
        )
    )
