"""The log, as a follower reads it: it has no gap, and tells of each task just what its record has."""

from collections import defaultdict

from wipgate.adapters._store import events, tasks

from .world import expect, require
from support.retelling import recorded, retold


class Chronicle:
    def __init__(self, clock):
        self._clock, self._last, self.news = clock, 0, []
        self._stories, self._records = defaultdict(list), {}

    def compare(self, transaction):
        """Gives whether anything has changed. `news` then has the events since the last call."""
        news = self.news = events.page(transaction, 10_000, after=self._last)
        expect([event.seq - self._last for event in news], list(range(1, len(news) + 1)), "the numbers of new events")
        self._last += len(news)
        for event in news:
            self._stories[event.task].append(event)
        records = dict(transaction.query("SELECT name, record FROM tasks"))
        changed = {name for name, record in records.items() if record != self._records.get(name)}
        for name in changed | {event.task for event in news if event.task in records}:
            told, kept = (
                retold(self._stories[name], self._clock()),
                recorded(tasks.read(name, records[name]), self._clock()),
            )
            require(told == kept, f"the log and the record of {name} part: {told} and {kept}")
        self._records = records
        return bool(news or changed)
