from collections.abc import Mapping

from wipgate.policy._freshness import Fire, scheduled_options

from .._errors import accepted
from .._files.config import Source
from .._store.location import Location
from ._options import load_options


def freshness_run(
    params: Mapping[str, object],
    *,
    config: Source | None = None,
    store: Location | None = None,
    scheduled: bool = False,
    confirm: bool = False,
) -> Fire:
    """One fire. `params` has `apply` and any keys of the section `freshness`; `config`, else the store, has the rest.

    Without `apply: true` it is a dry run. With it, the call must be `scheduled`, or `confirm` it.
    """
    from ._fire import fire

    given = accepted(scheduled_options(params, scheduled=scheduled, confirm=confirm))
    return fire(load_options(given, [] if config is None else [config], store, str), str)
