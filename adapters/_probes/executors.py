"""What can be seen of the executors, and of the Herdr pane that the caller runs in."""

import json
import os
import warnings

from wipgate.policy._readiness import HERDR, ExecutorRecord, Probe, Session
from wipgate.policy._refusal import shown
from wipgate.policy._tasks import Binding

from .._store import notes
from .._store.protocol import Transaction


def probe_executors(transaction: Transaction, stored: notes.Notes) -> dict[str, Probe]:
    return {name: _probe(transaction, record) for name, record in stored.all(ExecutorRecord).items()}


def _probe(transaction: Transaction, record: ExecutorRecord) -> Probe:
    if record.stopped:
        return Probe(record=record)
    from .._system.processes import contains_caller, liveness

    return Probe(
        record=record,
        process=liveness(record.process),
        foreman=liveness(record.foreman) if record.foreman else None,
        lease_held=transaction.is_leased(record.lease),
        contains_caller=contains_caller(record.process),
    )


HERDR_SECONDS_MAX = 5.0

_IDENTITY = ("source", "agent", "kind", "value")


def own_pane() -> str | None:
    return (os.environ.get("HERDR_PANE_ID") or None) if os.environ.get("HERDR_ENV") else None


def read_session() -> Session | None:
    """None outside a pane, where Herdr is not contacted."""
    if (pane := own_pane()) is None:
        return None
    from .._system.capture import capture
    from .._system.child import environment

    if pane.startswith("-"):
        return Session(answered=False)
    command = [os.environ.get("HERDR_BIN_PATH") or "herdr", "pane", "get", pane]
    answer = capture(command, seconds=HERDR_SECONDS_MAX, env=environment())
    if answer.status and b"pane_not_found" in answer.err + answer.out:
        _warn_of_move(f"Herdr knows no pane {shown(pane)}", "the id that `herdr pane list` shows")
    try:
        return (
            _session(json.loads(answer.out)["result"]["pane"], pane) if answer.status == 0 else Session(answered=False)
        )
    except (AttributeError, KeyError, RecursionError, TypeError, ValueError):
        return Session(answered=False)


def _session(described: dict[str, dict[str, str]], pane: object) -> Session:
    if (known_as := described["pane_id"]) != pane:
        _warn_of_move(f"Herdr calls the pane {shown(pane)} {shown(known_as)} now", "that id")
        return Session(answered=False)
    if (agent := described.get("agent_session")) is None:
        return Session(answered=True)
    identity = tuple(agent[key] for key in _IDENTITY)
    if not all(isinstance(part, str) and part for part in identity):
        return Session(answered=False)
    return Session(answered=True, binding=Binding(HERDR, identity))


def _warn_of_move(seen: str, new_id: str) -> None:
    warnings.warn(
        f"{seen}. A pane that is moved gets a new id, while its processes keep the old one. "
        f"Set HERDR_PANE_ID to {new_id}.",
        stacklevel=2,
    )
