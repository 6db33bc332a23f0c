from contextlib import closing

import pytest

from wipgate.adapters import Pools

from support.pools import Wrappers


@pytest.fixture
def pools(store):
    with Pools.open(store) as pools:
        yield pools


@pytest.fixture
def start():
    with closing(Wrappers()) as wrappers:
        yield wrappers


@pytest.fixture
def never_look_again(monkeypatch):
    """A waiter of this process that is not rung now hangs, where it would only have been late."""
    monkeypatch.setattr("wipgate.adapters._store.waiting.LOOK_AGAIN_SECONDS", 600)
