"""A schedule as a systemd service, and a timer that is not enabled."""

import math
import re
from collections.abc import Sequence

from returns.result import Result, Success

from .._refusal import Refusal, refuse, shown
from .cron import on_calendar
from .schedule import Definition

# How long after its budget systemd ends a fire that has not ended itself.
GRACE_SECONDS = 60

_UNIT_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.:-]{0,199}")
_PLAIN_WORD = re.compile(r"[A-Za-z0-9_./:=,+@-]+")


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
