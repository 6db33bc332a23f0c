"""Every obstacle, and the proved ways out."""

from .answers import (
    WRONG_CALLER, Action, Answer, Obstacle, Place, Remedy, RunExplanation, Setting, TaskExplanation, WayOut,
)
from .runs import explain_run
from .tasks import explain_task
