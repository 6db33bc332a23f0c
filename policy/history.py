"""Limits from history: `advise` proposes them, and `replay` shows what any limits would have held back."""

from ._history import (
    Advice, Basis, Comparison, Doubt, Estimate, Figures, Ground, History, Knee, Level, Likely, Moment, PoolAdvice,
    Pressure, Proposed, Replay, RunSpan, Spread, TaskAdvice, TaskLimits, TaskSpan, Unusable, advise, replay,
)

__all__ = [
    "Advice", "Basis", "Comparison", "Doubt", "Estimate", "Figures", "Ground", "History", "Knee", "Level", "Likely",
    "Moment", "PoolAdvice", "Pressure", "Proposed", "Replay", "RunSpan", "Spread", "TaskAdvice", "TaskLimits",
    "TaskSpan", "Unusable", "advise", "replay",
]
