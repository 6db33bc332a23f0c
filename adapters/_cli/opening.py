"""The store that a call names. What is opened here is closed when the command ends."""

import os
from contextlib import closing
from typing import TYPE_CHECKING

import click

from .._gate.gate import Gate
from .._messages.commands import addressed
from .._store.location import STORE_VARIABLE, open_store
from .._store.protocol import Store

if TYPE_CHECKING:
    from .._pools.pools import Pools

_LOCATION = "wipgate.store"


def keep_location(ctx: click.Context, _: click.Parameter, location: str | None) -> None:
    if location is not None:
        ctx.meta[_LOCATION] = location


def own_location() -> str | None:
    """The --store that follows the command's name. It goes before one in front of it."""
    return click.get_current_context().meta.get(_LOCATION)


def store_location() -> str | None:
    own = own_location()
    return click.get_current_context().find_root().params.get("store") if own is None else own


def store_to_name(store: Store) -> str | None:
    """For the commands that we print. Another terminal may not have the variable, so only the default goes unnamed."""
    return None if store_location() is None and STORE_VARIABLE not in os.environ else store.location


def for_pasting(line: str) -> str:
    return addressed(line, store_to_name(open_named_store()))


def open_named_store() -> Store:
    return click.get_current_context().with_resource(closing(open_store(store_location(), None)))


def open_gate() -> Gate:
    return Gate(open_named_store())


def open_pools() -> "Pools":
    from .._pools.pools import Pools

    return Pools(open_named_store())
