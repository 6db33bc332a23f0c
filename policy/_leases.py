"""A lease over a network can vanish while its command still runs. The holder ends it before others take its slot."""

from datetime import datetime
from enum import Enum, auto
from typing import NamedTuple

from attrs import frozen

from ._time import age_seconds

GRACE_SECONDS = 20


class Presence(Enum):
    HERE = auto()
    # Its lease is free, and nobody has noted that yet.
    MISSING = auto()
    # Within the grace: a holder keeps its slot, and a waiter its place, but gets no grant.
    AWAY = auto()
    GONE = auto()


class Stop(Enum):
    """Why a command that ran under a lease was ended."""

    DEADLINE = auto()
    CANCEL = auto()
    LOST_LEASE = auto()


@frozen
class ProcessId:
    """One process, told apart from any other that has its id.

    Attributes:
        space: Names the system in which `pid` means something.
        started: When it began, which tells it from a later process with that `pid`.
    """

    space: str
    pid: int
    started: float


class Timing(NamedTuple):
    """A holder's side, in seconds. `ask` plus `reply` is under `give_up`, and that plus `ending` under the grace."""

    ask: float
    reply: float
    give_up: float
    ending: float


def timing_of(grace_seconds: float) -> Timing:
    return Timing(*(share * grace_seconds for share in (0.1, 0.4, 0.6, 0.25)))


def takes_part(presence: Presence, *, holds: bool) -> bool:
    """Whether the rule counts this run."""
    return presence is Presence.HERE or (holds and presence is not Presence.GONE)


def presence_of(absent_since: datetime | None, now: datetime, grace_seconds: float) -> Presence:
    """Of a run whose lease nobody holds."""
    if absent_since is None:
        return Presence.MISSING
    return Presence.AWAY if age_seconds(absent_since, now) < grace_seconds else Presence.GONE
