"""Which of several runs has the last word under one context on one head."""

import re
from collections.abc import Sequence

from .outcomes import pending_status

_RUN = re.compile(r"r-[0-9]+(?= )")


def later_run(run: str, before: Sequence[str], after: Sequence[str]) -> str | None:
    """A run that came after `run`, by the descriptions that the forge got before and after the pending one of `run`.

    The forge's order also holds between stores, whose run numbers say nothing of each other.
    """
    earlier = {found[0] for found in map(_RUN.match, before) if found}
    for found in filter(None, map(_RUN.match, after)):
        other = found[0]
        if other != run and (other not in earlier or found.string == pending_status(other).description):
            return other
    return None
