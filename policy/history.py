"""Limits from history: `advise` proposes them, and `replay` shows what any limits would have held back."""

from ._history import (
    Advice, Basis, Comparison, Figures, Ground, History, Knee, Level, Moment, PoolAdvice, Pressure, Proposed, Replay,
    RunSpan, Spread, TaskAdvice, TaskLimits, TaskSpan, Unusable, advise, replay,
)

__all__ = [
    "Advice", "Basis", "Comparison", "Figures", "Ground", "History", "Knee", "Level", "Moment", "PoolAdvice",
    "Pressure", "Proposed", "Replay", "RunSpan", "Spread", "TaskAdvice", "TaskLimits", "TaskSpan", "Unusable", "advise",
    "replay",
]
