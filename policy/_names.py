"""What counts as a name. Each `*_problem` gives the cause in words, or None for a good name."""

import re
from collections.abc import Iterable
from typing import TypeVar

from returns.result import Result, Success

from ._refusal import Refusal, refuse, shown

T = TypeVar("T")

TASK_BYTES_MAX = 1024
NOTE_BYTES_MAX = 512
LABEL_BYTES_MAX = 128
REPOSITORY_BYTES_MAX = 512

_PART = r"(?!\.\.?(?:/|\Z))[A-Za-z0-9_.-]+"
_REPOSITORY = re.compile(f"{_PART}/{_PART}")
_NOT_IN_BRANCH = re.compile(r"[\x00-\x20\x7f~^:?*\[\\]|\.\.")
_COMMIT = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_ROLE = re.compile(r"[a-z][a-z0-9_-]{0,63}(#[A-Za-z0-9_.-]{1,64})?")


def line_problem(text: object, bytes_max: int = NOTE_BYTES_MAX) -> str | None:
    if not isinstance(text, str):
        return f"must be text, not {shown(text)}"
    if not text.strip():
        return "must not be blank"
    if text.splitlines() != [text]:
        return "must be one line"
    if "\0" in text:
        return "must have no NUL character"
    try:
        size = len(text.encode())
    except UnicodeEncodeError:
        return "must be valid Unicode"
    return f"must be at most {bytes_max:,} bytes, not {size:,}" if size > bytes_max else None


def name_problem(name: object, bytes_max: int = TASK_BYTES_MAX) -> str | None:
    if isinstance(name, str) and name.strip() and name != name.strip():
        return "must have no space around it"
    return line_problem(name, bytes_max)


def label_problem(name: object) -> str | None:
    """For a short name that an operator chooses: an executor, a worker kind, a domain, a code."""
    return name_problem(name, LABEL_BYTES_MAX)


def repository_problem(name: object) -> str | None:
    if not isinstance(name, str) or not _REPOSITORY.fullmatch(name):
        return "must be owner/name, each part made of letters, digits, '_', '.' and '-'"
    if len(name) > REPOSITORY_BYTES_MAX:
        return f"must be at most {REPOSITORY_BYTES_MAX} characters"
    if name[-4:].lower() == ".git":
        return f"must not end in .git; write {shown(name[:-4])}"
    return None


def branch_problem(name: object) -> str | None:
    if problem := name_problem(name):
        return problem
    return "is no name that git allows" if _NOT_IN_BRANCH.search(str(name)) else None


def commit_problem(commit: object) -> str | None:
    return None if isinstance(commit, str) and _COMMIT.fullmatch(commit) else "must be a whole commit id, in lower case"


def role_name(role: str) -> str:
    """The one spelling that is stored and compared. A label keeps its case. What is no text is left to be refused."""
    if not isinstance(role, str):
        return role
    word, mark, label = role.strip().partition("#")
    return word.lower() + mark + label


def role_problem(role: object) -> str | None:
    if isinstance(role, str) and _ROLE.fullmatch(role_name(role)):
        return None
    return "must be a word such as reviewer, or one with a label such as reviewer#api"


def checked(kind: str, text: str, problem: str | None) -> Result[str, Refusal]:
    if problem is None:
        return Success(text)
    return refuse(f"invalid_{kind.replace(' ', '_')}", f"The {kind} {shown(text)} {problem}.")


def task_name(name: str) -> Result[str, Refusal]:
    return checked("task name", name, name_problem(name))


def repository_name(name: str) -> Result[str, Refusal]:
    """The one spelling that is stored and compared: lower case."""
    return checked("repository", name, repository_problem(name)).map(str.lower)


def require_repository(name: str) -> str:
    """`repository_name` for an argument that a program, not a person, got wrong."""
    if problem := repository_problem(name):
        raise ValueError(f"The repository {shown(name)} {problem}.")
    return name.lower()


def no_task_name(value: object) -> ValueError:
    """The number 1 would never match the task "1"."""
    return ValueError(f"A task's name is text, not {shown(value)}.")


def several(values: Iterable[T]) -> tuple[T, ...]:
    """A text would pass for a list of its letters."""
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise ValueError(f"Give a list, not the single value {shown(values)}.")
    return tuple(values)


def role_of(role: str) -> str:
    """Without its label: reviewer for reviewer#api."""
    return role.partition("#")[0].strip().lower()
