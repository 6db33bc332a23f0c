"""Which branch a task gets, and which it begins at."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from itertools import count

from attrs import frozen
from returns.result import Result, Success

from .._refusal import Refusal, refuse, shown

NAME_CHARACTERS_MAX = 60


@frozen
class Heads:
    """The commit of each branch on the forge. `default` is None if the forge's HEAD names none of them."""

    default: str | None
    branches: Mapping[str, str]


def safe_name(name: str) -> str:
    """Fit for a branch and a folder, also where case is ignored. Several names may give the same."""
    letters = (each for each in unicodedata.normalize("NFKD", name) if not unicodedata.combining(each))
    words = re.findall(r"[a-z0-9_]+", "".join(letters).lower())
    return "-".join(words)[:NAME_CHARACTERS_MAX].rstrip("-") or "task"


def free_branch(task: str, taken: Iterable[str]) -> str:
    """git has no room for a branch `a` beside a branch `a/b`."""
    names = {name.lower() for name in taken}
    first = ("wipgate-" if "wipgate" in names else "wipgate/") + safe_name(task)
    used = names | {"/".join(name.split("/")[:depth]) for name in names for depth in (1, 2)}
    candidates = (first if number == 1 else f"{first}-{number}" for number in count(1))
    return next(name for name in candidates if name not in used)


def unowned_branch(task: str, on_forge: Iterable[str], owners: Callable[[str], Iterable[str]]) -> str:
    """`owners` gives the tasks that are linked to a branch, which the forge may not have yet, or no longer."""
    taken = list(on_forge)
    while set(owners(name := free_branch(task, taken))) - {task}:
        taken.append(name)
    return name


def base_for(heads: Heads, base: str | None) -> Result[str, Refusal]:
    if not heads.branches:
        return refuse("empty_repository", "The repository is empty, so a task has no base. Push a first commit to it.")
    if (name := base or heads.default) is None:
        return refuse(
            "no_default_branch",
            "The repository's HEAD names no branch. Set its default branch, or admit the task with a base.",
        )
    if name not in heads.branches:
        return refuse(
            "unknown_base",
            f"The repository has no branch {shown(name)}, which is the task's base. "
            "Push that branch, or admit the task with another base.",
        )
    return Success(name)


def check_publishable(heads: Heads, branch: str, base: str) -> Result[str, Refusal]:
    for what, name in (("its base", base), ("the default branch", heads.default)):
        if name is not None and branch.lower() == name.lower():
            return refuse(
                "branch_is_base",
                f"The task's branch {shown(branch)} is {what}, to which wipgate never publishes. "
                "Link the task to another branch.",
            )
    return Success(branch)
