"""Command lines that are safe to paste."""

import shlex
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from wipgate.policy._status import HoldStatus
    from wipgate.policy._tasks import Hold

# Unquoted, a choice would be a pipe, and the shell would record its first word.
DELIVERIES = "applied|not_sent"
OUTCOMES = "merged|abandoned"


def addressed(line: str, store: str | None) -> str:
    """With the store that the caller named. Pasted without it, the command would go to another."""
    return line if store is None else line.replace("wipgate", f"wipgate --store {shlex.quote(store)}", 1)


def command(words: str, *arguments: str, **options: str | Iterable[str] | None) -> str:
    """Others' text is quoted for the shell, and never passes for an option."""
    parts = ["wipgate", *words.split()]
    for name, values in options.items():
        for value in [values] if isinstance(values, str) else values or ():
            flag = "--" + name.rstrip("_").replace("_", "-")
            parts += [f"{flag}={value}"] if value.startswith("-") else [flag, value]
    if any(argument.startswith("-") for argument in arguments):
        return shlex.join([*parts, "--", *arguments])
    verb = len(words.split(" --")[0].split()) + 1
    return shlex.join([*parts[:verb], *arguments, *parts[verb:]])


def resume_command(task: str | None, hold: "Hold | HoldStatus | None") -> str:
    options = {"repo": hold.repository, "name": hold.name} if hold else {}
    return command("resume", *filter(None, [task]), **options)
