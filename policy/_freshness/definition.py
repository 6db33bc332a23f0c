"""A schedule in the three forms that can be printed: a definition, a crontab entry, systemd units. All are disabled."""

import math
import re
import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from attrs import frozen
from returns.result import Result, Success

from .._refusal import Refusal, refuse, shown
from .cron import Cron, on_calendar

COMMAND_BYTES_MAX = 998

# How long after its budget systemd ends a fire that has not ended itself.
GRACE_SECONDS = 60

_UNIT_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.:-]{0,199}")
_PLAIN_WORD = re.compile(r"[A-Za-z0-9_./:=,+@-]+")


@frozen(kw_only=True, unsafe_hash=False)
class Definition:
    id: str
    name: str
    version: str
    owner: str
    cron: Cron
    timezone: str
    params: Mapping[str, object]

    @property
    def title(self) -> str:
        return f"{self.name} ({self.id} {self.version}, owned by {self.owner})"

    def _write(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "name": self.name,
            "type": "activity-definition",
            "version": self.version,
            "enabled": False,
            "status": "proposed",
            "owner": self.owner,
            "governance": "custodian",
            "trigger": {
                "type": "cron",
                "cron_expression": self.cron.expression,
                "timezone": self.timezone,
                "misfire_policy": "skip",
            },
            "context_sources": [
                {
                    "type": "repo-manager",
                    "query": "freshness_run",
                    "operation": "repo_manager_freshness",
                    "required": True,
                    "params": {**self.params, "apply": True},
                    "bind_to": "context.freshness",
                }
            ],
        }


def crontab(definition: Definition, command: Sequence[str]) -> Result[dict[str, str], Refusal]:
    if odd := [word for word in command if not word.isprintable()]:
        return refuse("invalid_option", f"A crontab line cannot hold {shown(odd[0])}. Put the command in a script.")
    # Cron reads \% and, on Debian, \\ before the shell does. Empty quotes part a backslash from what follows it.
    line = shlex.join(command).replace("\\", "\\''").replace("%", "\\%")
    if len(line.encode()) > COMMAND_BYTES_MAX:
        words = f"Debian's cron takes a command of at most {COMMAND_BYTES_MAX} bytes, and this one is longer."
        return refuse("invalid_option", f"{words} Use shorter paths, a script, or a systemd timer.")
    text = f"""\
# {definition.title}
# Disabled. To enable it, take the # off the last two lines, and keep them last: CRON_TZ holds for all below it.
# A cron that ignores CRON_TZ, as Debian's does, needs the machine's time zone to be {definition.timezone}.
#CRON_TZ={definition.timezone}
#{definition.cron.expression} {line}
"""
    return Success({"crontab": text})


def systemd(definition: Definition, command: Sequence[str], max_seconds: float) -> Result[dict[str, str], Refusal]:
    if not _UNIT_NAME.fullmatch(unit := definition.id):
        return refuse("invalid_option", f"The id {shown(unit)} cannot name a unit: use letters, digits, _, ., : and -.")
    description = definition.title.replace("%", "%%")
    calendars = "\n".join(f"OnCalendar={each}" for each in on_calendar(definition.cron, definition.timezone))
    service = f"""\
# {unit}.service
[Unit]
Description={description}

[Service]
Type=oneshot
ExecStart={" ".join(map(_unit_word, command))}
TimeoutStartSec={math.ceil(max_seconds) + GRACE_SECONDS}
"""
    timer = f"""\
# {unit}.timer
# Disabled until: systemctl --user enable --now {unit}.timer
[Unit]
Description={description}

[Timer]
{calendars}
AccuracySec=1s
Persistent=false

[Install]
WantedBy=timers.target
"""
    return Success({f"{unit}.service": service, f"{unit}.timer": timer})


def _unit_word(word: str) -> str:
    if _PLAIN_WORD.fullmatch(word):
        return word
    escapes = {"\\": "\\\\", '"': '\\"', "%": "%%", "$": "$$"}
    return '"' + "".join(escapes.get(each, each) if each.isprintable() else _hexadecimal(each) for each in word) + '"'


def _hexadecimal(character: str) -> str:
    return "".join(f"\\x{byte:02x}" for byte in character.encode(errors="surrogateescape"))
