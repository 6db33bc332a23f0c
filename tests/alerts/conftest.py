from datetime import UTC, datetime

import pytest

from wipgate.adapters import Gate
from wipgate.adapters.testing import Clock

from support.receivers import hook, mailbox  # noqa: F401


@pytest.fixture
def clock():
    """The command line has the real time."""
    return Clock(datetime.now(UTC))


@pytest.fixture
def gate(store, clock):
    with Gate.open(store, clock=clock) as gate:
        yield gate
