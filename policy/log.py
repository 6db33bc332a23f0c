"""The events that `Gate.events` returns."""

from ._log import Event, EventKind, Events

__all__ = ["Event", "EventKind", "Events"]
