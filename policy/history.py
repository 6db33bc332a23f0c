"""What has happened, and what it says about limits: `replay` asks "what if", and `advise` proposes."""

from ._history import Advice, History, Replay, RunSpan, TaskSpan, Unusable, advise, replay

__all__ = ["Advice", "History", "Replay", "RunSpan", "TaskSpan", "Unusable", "advise", "replay"]
