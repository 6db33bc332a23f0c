"""Who the log says that a change was made by. It is a label, not a proof."""

import os
from functools import cache

from wipgate.policy._names import NOTE_BYTES_MAX, checked, line_problem

from .._errors import accepted
from .._system.host import host_name, user_name

ACTOR_VARIABLE = "WIPGATE_ACTOR"
EXECUTOR_VARIABLE = "WIPGATE_EXECUTOR"


class Actor:
    """`executor` is set while this process is one. `through` is what it takes others' orders by."""

    def __init__(self) -> None:
        self.given: str | None = None
        self.executor: str | None = None
        self.through: str | None = None

    def label(self) -> str:
        return f"{self._who()} ({self.through})" if self.through else self._who()

    def _who(self) -> str:
        if given := self.given or os.environ.get(ACTOR_VARIABLE):
            return check_actor(given)
        if job := os.environ.get("WIPGATE_DISPATCH"):
            who = f"job {job}"
        elif executor := self.executor or os.environ.get(EXECUTOR_VARIABLE):
            who = f"executor {executor}"
        else:
            who = _user(os.geteuid())
        return f"{who[:NOTE_BYTES_MAX]}@{host_name()}"


def check_actor(actor: str) -> str:
    return accepted(checked("actor", actor, line_problem(actor)))


@cache
def _user(_id: int) -> str:
    return user_name()
