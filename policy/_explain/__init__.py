"""Every obstacle, and the proved ways out."""

from .answers import Answer, Place, RunExplanation, TaskExplanation, WayOut
from .runs import explain_run
from .tasks import explain_task
