"""From labelled issues to their merges: python foreman.py https://forge.example acme/api,acme/web ./agent.sh"""

import sys
import time
from threading import Thread

from wipgate.adapters import Gate, WipgateError, Workspaces

forge, repositories, agent = sys.argv[1], sys.argv[2].split(","), sys.argv[3:]


def work(gate: Gate) -> None:
    while True:
        try:
            with gate.job(workspaces=Workspaces(forge), timeout=600, max_seconds=3600) as job:
                print(job.task, job.run(agent))
        except WipgateError as error:  # No job came, or it got no workspace.
            print(error)
            time.sleep(5)


with Gate.open() as gate:
    for _ in range(4):  # Beside the sync, so that closing an issue stops its agent.
        Thread(target=work, args=[gate], daemon=True).start()
    while True:
        for news in gate.sync(forge, issues="agent", repositories=repositories, land=True).issues:
            print(news.task, news.problem or news.detail or news.change)
        gate.alert()  # To the addresses in WIPGATE_NOTIFY.
        time.sleep(5)
