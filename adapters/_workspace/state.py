"""What wipgate remembers of a workspace, in a file beside it. Its commits are in the bare copy, which drops none."""

import json
from pathlib import Path

import cattrs
from attrs import frozen

from .._errors import WipgateError
from .._files.write import write_file


@frozen
class Move:
    """Where the workspace is going. It is recorded before a file is touched, so that a kill leaves no half."""

    head: str
    files: str
    merging: str | None = None


@frozen(kw_only=True)
class State:
    """Attributes:
    base_head: The base's commit at the last fetch.
    line: What the next accepted head must descend from: the last accepted one, or else where the work began.
    seen: The newest commit of the workspace whose changes the forge's branch has had.
    published: The heads that the task's record may have as published, unless another workspace has gone on.
    conflicts: The files that were left with conflicts since the last accepted head.
    """

    branch: str
    base: str
    base_head: str
    line: str
    seen: str | None
    published: tuple[str, ...] = ()
    conflicts: tuple[str, ...] = ()
    message: str = "Work"
    move: Move | None = None


def read_state(path: Path) -> State | None:
    """None if there is none, or it is damaged."""
    try:
        return cattrs.structure(json.loads(path.read_bytes()), State)
    except (FileNotFoundError, ValueError, cattrs.BaseValidationError):
        return None
    except OSError as error:
        raise WipgateError("file_unreadable", f"{path}: cannot be read: {error.strerror}.") from error


def write_state(path: Path, state: State) -> State:
    write_file(path, json.dumps(cattrs.unstructure(state)), overwrite=True)
    return state
