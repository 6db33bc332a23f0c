"""The slots whose `with` statements the caller is inside, and which so cannot be given back while it waits.

Having taken a slot says too little: a thread or a task may hand one to another, as with an `ExitStack`. But a statement
looks its exit up before it enters, and cannot end while its frame is on the caller's stack.
"""

import os
import sys
import traceback
from collections.abc import Callable
from types import FrameType
from typing import Any, TypeVar, cast

Exit = TypeVar("Exit", bound=Callable[..., object])

# By lease. A forked child has its parent's frames, but the parent does not wait for it.
statements: dict[str, tuple[int, FrameType]] = {}


def noting_statement(exit: Exit) -> Exit:
    """For the `__exit__` or `__aexit__` of a slot, whose `_statement` it sets."""
    return cast("Exit", _Noting(exit))


class _Noting:
    def __init__(self, exit: Any) -> None:
        self._exit = exit

    def __get__(self, slot: Any, owner: type | None = None) -> Any:
        if slot is not None and not slot._entered:
            slot._statement = sys._getframe(1)
        return self._exit.__get__(slot, owner)


def enclosing_leases() -> set[str]:
    stack = {(os.getpid(), frame) for frame, _ in traceback.walk_stack(sys._getframe())}
    return {lease for lease, statement in statements.copy().items() if statement in stack}
