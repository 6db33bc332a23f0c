"""One look at all that needs a person."""

from wipgate.policy._alerts import TRY_KINDS, Remembered, concerns_of, unread_requests, watched

from ..._probes.works import probe_works
from ..._store import browsing, events, tasks, texts
from ..._store.protocol import Store
from ..facts import Stored
from ..lookup import in_force


def log_concerns(store: Store) -> int:
    """Gives how many events it has logged. It judges with no lock held, and writes only if there is news."""
    with store.read() as transaction:
        before, open_tasks = texts.value(transaction, Remembered), tasks.all_open(transaction)
        stored = Stored(transaction, in_force(store, transaction), None).load(open_tasks)
        works = probe_works(transaction)
        concerns = concerns_of([stored.case(task) for task in open_tasks], stored.shared, works)
        tries = browsing.last_numbers(transaction, TRY_KINDS, [each.task for each in concerns if each.task])
    living = {each.record.name for each in works if not each.has_ended}
    unread = unread_requests(open_tasks)
    after, news = watched(before, concerns, stored.shared.now, tries=tries, unread=unread, living=living)
    if after is before:
        return 0
    with store.write() as transaction:
        # Else another has looked meanwhile, and the next look finds whatever that one has not.
        if texts.value(transaction, Remembered).version != before.version:
            return 0
        texts.put_value(transaction, after)
        if news:
            events.append(transaction, news, store.actor.label())
    return len(news)
