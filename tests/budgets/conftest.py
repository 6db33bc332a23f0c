import pytest

from wipgate.adapters import Gate


@pytest.fixture
def timed(store, clock):
    """A gate whose time is that of `clock`."""
    with Gate.open(store, clock=clock) as gate:
        yield gate
