"""Every obstacle of a task or a run, and the smallest ways out, each proved by deciding again."""

from ._explain import Obstacle, Remedy, RunExplanation, TaskExplanation, WayOut, explain_run, explain_task

__all__ = ["Obstacle", "Remedy", "RunExplanation", "TaskExplanation", "WayOut", "explain_run", "explain_task"]
