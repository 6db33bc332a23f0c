"""Which jobs a caller may take."""

from collections.abc import Callable, Iterable
from itertools import chain, islice

from attrs import evolve, field, frozen
from returns.pipeline import is_successful
from returns.result import Result, Success

from .._config import Config
from .._names import checked, repository_name, role_name, several
from .._readiness import Case, Facts, case_of, check_kind, obstacles
from .._refusal import Refusal, failure, refuse
from .._tasks import DEFAULT_EXECUTOR, ROLES, Profile, Task, holder_of, open_roles
from .._wire import OPTIONAL, UNWRITTEN


def _names(names: Iterable[str]) -> tuple[str, ...]:
    return several(names)


def _roles(roles: Iterable[str]) -> tuple[str, ...]:
    return tuple(map(role_name, several(roles)))


@frozen(kw_only=True)
class Selection:
    """The jobs that a caller takes. An empty list leaves nothing out.

    Attributes:
        repositories: Only tasks of these, in lower case.
        roles: Only jobs of these roles.
        kinds: Plan only among these worker kinds.
        executor: Only this executor's tasks; None for those of all.
        workspace: Whether the caller prepares workspaces. Only then does it get the jobs of a task that has one.
    """

    repositories: tuple[str, ...] = field(default=(), converter=_names)
    roles: tuple[str, ...] = field(default=(), converter=_roles)
    kinds: tuple[str, ...] = field(default=(), converter=_names)
    executor: str | None = DEFAULT_EXECUTOR
    workspace: bool = field(default=False, metadata=OPTIONAL)
    # Each `work` that lives on another host, with that host's name.
    _rivals: "tuple[tuple[str, Selection], ...]" = field(default=(), eq=False, repr=False, metadata=UNWRITTEN)


def is_wanted(repository: str | None, selection: Selection) -> bool:
    return not selection.repositories or repository in [each.lower() for each in selection.repositories]


def is_selected(task: Task, selection: Selection) -> bool:
    """Whatever its jobs are."""
    if task.workspace and not selection.workspace:
        return False
    kinds = not selection.kinds or not set(selection.kinds) <= set(task.inputs.exclude_kinds)
    return kinds and is_wanted(task.repository, selection) and selection.executor in (None, task.inputs.executor)


def selected_roles(task: Task, selection: Selection) -> list[str]:
    """Reviewer and tester may run side by side, so one that must wait does not hold up the other."""
    roles = open_roles(task) if is_selected(task, selection) else []
    if holder := holder_of(task):
        theirs = {role for host, other in selection._rivals if host == holder for role in selected_roles(task, other)}
        roles = [role for role in roles if role not in theirs]
    return [role for role in roles if not selection.roles or role in selection.roles]


def jobs_of(task: Task, facts: Facts, selection: Selection, *, probed: bool = True) -> list[Case]:
    return [
        case_of(task, facts, (role, task.round), probed=probed, queued=True, kinds=selection.kinds)
        for role in selected_roles(task, selection)
    ]


def can_go(case: Case) -> bool:
    return next(obstacles(case), None) is None


def takes_new_tasks(selection: Selection) -> bool:
    return not selection.roles or any(role in selection.roles for role in open_roles(Task("")))


def check_selection(selection: Selection, configs: Callable[[], Iterable[Config]]) -> Result[Selection, Refusal]:
    """A mistyped filter would wait for ever. `configs` gives the revisions, newest first."""
    checks = [
        *map(repository_name, selection.repositories),
        *(checked("role", role, _role_problem(role)) for role in selection.roles),
        *(_check_in_force(kind, configs) for kind in selection.kinds),
    ]
    if refused := [check for check in checks if not is_successful(check)]:
        return failure(refused[0].failure())
    return Success(evolve(selection, repositories=[name.lower() for name in selection.repositories]))


def _check_in_force(kind: str, configs: Callable[[], Iterable[Config]]) -> Result[str, Refusal]:
    found = check_kind(kind, islice(configs(), 1))
    if is_successful(found) or not is_successful(check_kind(kind, configs())):
        return found
    return refuse("unknown_kind", f"{found.failure().message} An earlier configuration had it, but it is gone.")


def _role_problem(role: str) -> str | None:
    """The queue has jobs only of the roles that a phase names."""
    known = list(chain.from_iterable(ROLES[Profile.FULL].values()))
    return None if role in known else f"must be one of {', '.join(known)}"
