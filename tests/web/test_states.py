"""The page and the metrics say of each task what `status` does."""

import re
from datetime import timedelta

import pytest
import urllib3

from support import limits


@pytest.fixture
def _stalled(gate):
    gate.configure(limits(1, 1))
    with gate.supervise():
        gate.start("<left>", repository="acme/api")
    for name in ("held", "crowded"):
        gate.admit(name, repository=f"acme/{name}")
    gate.hold(repository="acme/held", reason="Deploying", name="deploy", until=timedelta(hours=1))


pytestmark = [pytest.mark.sqlite_only, pytest.mark.usefixtures("_stalled")]


def test_the_page_shows_what_is_stuck_dead_and_held(cli):
    text = " ".join(re.sub("<[^>]+>", "", cli("status", "--html", "-").out).split())
    for words in [
        "The factory has stalled Tasks wait, and only what is stuck is in their way.",
        "&lt;left&gt; acme/api Its executor died with a job unsettled",
        "never went out, record that wipgate ",
        "Executors that are not alive 1 default stopped",
        "acme/held Deploying deploy ends in 59m",
        "held acme/held The tasks of acme/held are on hold: Deploying.",
        "crowded acme/crowded It waits for room: 1 of 1 in flight overall",
    ]:
        assert words in text
    assert "capacity_available" not in text


def test_the_metrics_count_tasks_by_state(serve):
    lines = urllib3.request("GET", serve().url + "metrics", headers={"Connection": "close"}).data.decode().splitlines()
    assert {
        'wipgate_tasks_by_state{state="stuck"} 1.0',
        'wipgate_tasks_by_state{state="running"} 0.0',
        'wipgate_tasks_by_state{state="waiting"} 2.0',
        'wipgate_tasks_stuck{reason="executor_lost"} 1.0',
        "wipgate_tasks_stalled 1.0",
    } <= set(lines)
