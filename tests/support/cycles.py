"""A store with a dependency cycle."""

import pytest


def admit_unchecked(factory, task, after):
    """As release 1.0.0 did, which let a cycle in."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("wipgate.adapters._store.indexes.dependants", lambda *_, **__: [])
        factory.admit(task, after=after)
