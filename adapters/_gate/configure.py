from collections.abc import Sequence

from wipgate.policy._config import Revision, revise

from .._errors import accepted
from .._files.config import Source, load_together
from .._pools.grants import apply_limits
from .._store import revisions
from .._store.protocol import Store


def configure(store: Store, sources: Sequence[Source], *, allow_removal: bool) -> Revision:
    config = load_together(sources)
    with store.write(create=True) as transaction:
        number = revisions.in_force(transaction)
        current = revisions.load(transaction, number) if number else None
        revision = accepted(revise(number, current, config, allow_removal=allow_removal))
        if revision.revision != number:
            revisions.add(transaction, revision.revision, config)
            apply_limits(transaction)
    return revision
