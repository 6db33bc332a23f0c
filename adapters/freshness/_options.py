"""Gathering the runner's options: those given, the environment, and the configuration."""

from collections.abc import Mapping, Sequence
from contextlib import closing

from attrs import evolve

from wipgate.policy import Config
from wipgate.policy._config import Freshness
from wipgate.policy._freshness import Spelling, override

from .._errors import InputError, accepted
from .._files.config import Source, load_together
from .._store import revisions
from .._store.location import Location, open_store
from ._receipts_path import receipts_path


def load_options(
    given: Mapping[str, object], sources: Sequence[Source], store: Location | None, spell: Spelling
) -> Freshness:
    return options_under(load_together(sources) if sources else _in_force(store), given, spell)


def options_under(config: Config, given: Mapping[str, object], spell: Spelling) -> Freshness:
    """Its `receipts_path` is always set."""
    options = accepted(override(config.freshness, given, spell))
    path = receipts_path(config, options.receipts_path if given.get("receipts_path") else None)
    return evolve(options, receipts_path=path)


def _in_force(location: Location | None) -> Config:
    """The runner needs no store."""
    try:
        with closing(open_store(location, None)) as store, store.read() as transaction:
            return revisions.current(transaction)
    except InputError as error:
        if error.code != "not_configured":
            raise
        return Config()
