"""Receipt files as fires leave them, written with the runner's own types."""

import json
from datetime import timedelta

from wipgate.policy import to_wire
from wipgate.policy._freshness import log as _log
from wipgate.policy._freshness.fire import Budget
from wipgate.policy._freshness.receipt import Identity, Primary, Stamp
from wipgate.policy.freshness import Outcome, Receipt

from . import NOW


def write_fire(path, attempts, *, active=None, now=NOW, job="nightly", **forged):
    """`attempts` are (repository, hours ago, outcome, reason); the last two may be left out."""
    primary = Primary("mirror:1", Identity(True, "mirror"))
    stamp = Stamp(primary=primary, runner_revision="1", definition_id=job, definition_version="0.1", fire_id="f")

    def receipt(name, hours, outcome="applied", reason=None):
        at = now - timedelta(hours=hours)
        made = Receipt(
            repository=name, outcome=Outcome(outcome), reason=reason, started_at=at, finished_at=at, stamp=stamp
        )
        return to_wire(made) | forged

    names = active or sorted({each[0] for each in attempts})
    events = [_log.start_event(stamp, Budget(6, 6, 240), now), _log.listed_event(stamp, names, now)]
    path.parent.mkdir(parents=True, exist_ok=True)
    for name, rows in [(path, [receipt(*each) for each in attempts]), (f"{path}.fires", events)]:
        with open(name, "a") as file:
            file.writelines(json.dumps(row) + "\n" for row in rows)
