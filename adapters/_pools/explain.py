from datetime import datetime

from wipgate.policy._explain import RunExplanation, explain_run
from wipgate.policy._pools import pool_limits
from wipgate.policy._time import age_seconds

from .._store import revisions, runs
from .._store.protocol import Store


def read_run_explanation(store: Store, id: str, now: datetime | None) -> RunExplanation:
    with store.read() as transaction:
        record, _ = runs.known(transaction, id)
        run, now = record.run, now or transaction.now()
        limits = pool_limits(revisions.current(transaction))
        living = runs.taking_part(
            transaction, [row for row in runs.unfinished(transaction) if row[0].run.pool == run.pool]
        )
    ages = {each.run.id: age_seconds(each.started_at or each.arrived_at, now) for each in living}
    holders = sorted((each.run for each in living if each.started_at), key=lambda each: -ages[each.id])
    return explain_run(run, limits, holders, [each.run for each in living if not each.started_at], ages=ages)
