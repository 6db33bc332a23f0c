"""Someone who keeps reading the dashboard."""

import itertools
import threading
import time
from typing import NamedTuple
from urllib.parse import quote

import urllib3

PAGES = [
    "",
    "tasks?name={task}",
    "task?name={task}",
    "status.json",
    "log",
    "list?of=queue",
    "task.json?name={task}",
    "metrics",
    "tasks?state=stuck",
]
PAUSE_SECONDS = 1


class Visit(NamedTuple):
    page: str
    status: int | str
    began: float
    ended: float


class Visitor(threading.Thread):
    """It looks at `task`, which must exist."""

    def __init__(self, url, task):
        super().__init__()
        self.url, self.task, self.visits, self._leaving = url, task, [], threading.Event()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self._leaving.set()
        self.join()

    def run(self):
        for page in itertools.cycle(PAGES):
            url, began = self.url + page.format(task=quote(self.task)), time.monotonic()
            try:
                status = urllib3.request("GET", url, headers={"Connection": "close"}, retries=False, timeout=60).status
            except urllib3.exceptions.HTTPError as error:
                status = str(error)
            self.visits.append(Visit(page, status, began, time.monotonic()))
            if self._leaving.wait(PAUSE_SECONDS):
                return

    def failures(self, outages):
        """While the store is away, 503 is the right answer."""

        def is_excused(visit):
            return visit.status == 503 and any(visit.began <= end and start <= visit.ended for start, end in outages)

        return [visit for visit in self.visits if visit.status != 200 and not is_excused(visit)]
