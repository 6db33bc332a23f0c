import pytest

from support.factory import Factory


@pytest.fixture
def factory(gate, store, tmp_path):
    with Factory(gate, store, tmp_path) as factory:
        yield factory
