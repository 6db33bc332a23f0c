"""The freshness runner, for a scheduler to call."""

from typing import TYPE_CHECKING

from .._lazy import lazy_names

__all__ = ["TargetError", "freshness_run"]

if TYPE_CHECKING:
    from ._fire import freshness_run
    from ._target import TargetError
else:
    __getattr__, __dir__ = lazy_names(__name__, {"TargetError": "._target", "freshness_run": "._fire"})
