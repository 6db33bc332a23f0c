"""What goes wrong with a server, in words that name the way out."""

from ..._errors import StoreError
from ..protocol import CANNOT_LEASE, UNREACHABLE
from ..retry import Crowded
from .address import Address

LOCK_NOT_AVAILABLE = "55P03"
NOT_SUPPORTED = "0A000"
CORRUPT = "XX001"
# Our own, in a class that the server does not use.
SHARED_SESSION = "WG001"
MISSING = ("42P01", "3F000")

_UNREACHABLE = (UNREACHABLE, "cannot be reached. Check that the server runs, and its address")
_DAMAGED = ("store_damaged", "is damaged, or its schema holds something else. Restore it, or name another schema")
# By SQLSTATE, or by its class.
_FAULTS = {
    "42501": ("store_denied", "refuses this role. Grant it the rights that the manual lists"),
    "25006": ("store_read_only", "is read-only. Connect to the primary"),
    "53100": ("store_full", "has run out of space. Free some and try again"),
    "25P03": _UNREACHABLE,
    "08": _UNREACHABLE,
    "57": _UNREACHABLE,
    "23": _DAMAGED,
    "3F": _DAMAGED,
    # A table, column or key is missing, in the way, or of another kind.
    **dict.fromkeys(("42P01", "42P07", "42P10", "42703", "42710", "42804", "42809", "42883"), _DAMAGED),
    CORRUPT: _DAMAGED,
    "XX002": _DAMAGED,
    SHARED_SESSION: (
        CANNOT_LEASE,
        "is behind a pooler in transaction mode, which cannot hold the lease of a run or an executor. "
        "Connect directly, or through a pool in session mode",
    ),
}
# A connection that fails has no SQLSTATE, only libpq's words.
_REFUSALS = ("authentication failed", "password", "permission denied", "pg_hba.conf", "does not exist", "not permitted")
_FULL = ("too many clients", "too many connections", "connection slots are reserved", "no more connections allowed")


class Refused(Exception):
    """The server refused a statement, and the connection is still in order."""

    def __init__(self, state: str, message: str) -> None:
        super().__init__(message)
        self.state = state


class Broken(Exception):
    """The connection is lost or silent, or could not be made."""


class Full(Broken):
    """The server, or a pooler before it, has no connection to spare."""


def connection_fault(said: str) -> Broken:
    return Full(said) if any(each in said for each in _FULL) else Broken(said)


def store_error(address: Address, fault: Refused | Broken) -> StoreError:
    said = str(fault)
    cause = " ".join(address.scrubbed(said).split())[:400].rstrip(".")
    if isinstance(fault, Full):
        words = "has no connection to spare. Try again, or raise the limit of the server or its pooler"
        return Crowded(UNREACHABLE, f"The store {address.shown} {words} ({cause}).")
    if isinstance(fault, Refused):
        code, words = (
            _FAULTS.get(fault.state) or _FAULTS.get(fault.state[:2]) or ("store_unavailable", "cannot be used")
        )
    elif ("FATAL" in said and any(each in said for each in _REFUSALS)) or "no password supplied" in said:
        code, words = "store_denied", "refuses the connection. Check the role, its password and the database"
    else:
        code, words = _UNREACHABLE
    return StoreError(code, f"The store {address.shown} {words} ({cause}).")
