"""The wire form of a task as releases 1.0 and 1.1 wrote it, in today's shape. Every record is read through this."""

from typing import Any

from .._wire import wire_list, wire_mapping
from .landing import REVIEW_LABEL
from .stuck import StuckReason

Wire = dict[str, Any]


def upgraded(wire: object) -> Wire:
    task = wire_mapping(wire)
    return _with_causes(task if "landing" in task else _with_landing(task))


def _with_landing(task: Wire) -> Wire:
    """An open request was work of a role of its own, and a missing one shared `obstacle` with the queue."""
    task, landing = dict(task), {}
    if "sightings" in task:
        landing["sightings"] = task.pop("sightings")
    work = wire_list(task.get("work", ()))
    if review := next((each for each in work if (each["role"], each["fix_round"]) == (REVIEW_LABEL, 0)), None):
        landing["review_since"] = review["at"]
        task["work"] = [each for each in work if each is not review]
    if task.get("obstacle") == StuckReason.NOTHING_TO_LAND:
        landing["missed_at"] = task["last_at"]
        del task["obstacle"]
    return task | {"landing": landing} if landing else task


def _with_causes(task: Wire) -> Wire:
    """A round had no cause on record. It followed a blocking report, unless someone took it out of an escalation."""
    moves = wire_list(task.get("moves", ()))
    if not moves or not moves[-1]["round"]:
        return task
    jobs = wire_list(task.get("dispatches", ()))
    blocked = {job["fix_round"] for job in jobs if (job.get("report") or {}).get("verdict") == "blocking"}

    def caused(last: Wire, move: Wire) -> Wire:
        if move["round"] == last["round"]:
            return move
        is_blocked = last["round"] in blocked and last["phase"] != "exception"
        return {"cause": "blocking_report" if is_blocked else "retry", **move}

    return task | {"moves": list(map(caused, [{"phase": "implement", "round": 0}, *moves], moves))}
