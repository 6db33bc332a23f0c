"""For the tests of your own foreman: a throw-away gate, a clock to advance, and strategies for hypothesis."""

from ._gate import Clock, temporary_gate
from ._strategies import limits, snapshots

__all__ = ["Clock", "limits", "snapshots", "temporary_gate"]
