"""A schedule as a crontab entry, commented out."""

import shlex
from collections.abc import Sequence

from returns.result import Result, Success

from .._refusal import Refusal, refuse, shown
from .schedule import Definition

COMMAND_BYTES_MAX = 998


def crontab(definition: Definition, command: Sequence[str]) -> Result[dict[str, str], Refusal]:
    if odd := [word for word in command if not word.isprintable()]:
        return refuse("invalid_option", f"A crontab line cannot hold {shown(odd[0])}. Put the command in a script.")
    # Cron reads \% and, on Debian, \\ before the shell does. Empty quotes part a backslash from what follows it.
    line = shlex.join(command).replace("\\", "\\''").replace("%", "\\%")
    if len(line.encode()) > COMMAND_BYTES_MAX:
        words = f"Debian's cron takes a command of at most {COMMAND_BYTES_MAX} bytes, and this one is longer."
        return refuse("invalid_option", f"{words} Use shorter paths, a script, or --format systemd.")
    text = f"""\
# {definition.title}
# Disabled. To enable it, take the # off the last two lines, and keep them last: CRON_TZ holds for all below it.
# A cron that ignores CRON_TZ, as Debian's does, needs the machine's time zone to be {definition.timezone}.
#CRON_TZ={definition.timezone}
#{definition.cron.expression} {line}
"""
    return Success({"crontab": text})
