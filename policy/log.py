"""The events that `Gate.events` returns, and what `Gate.alert` has done with some."""

from ._alerts import Alerted
from ._log import Event, EventKind, Events

__all__ = ["Alerted", "Event", "EventKind", "Events"]
