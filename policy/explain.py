"""Every obstacle of a task or a run, and the smallest ways out, each proved by deciding again."""

from ._explain import Answer, Place, RunExplanation, TaskExplanation, WayOut, explain_run, explain_task
from ._readiness import Action, Obstacle, Remedy, Setting

__all__ = [
    "Action", "Answer", "Obstacle", "Place", "Remedy", "RunExplanation", "Setting", "TaskExplanation", "WayOut",
    "explain_run", "explain_task",
]
