"""Tasks from issues, and a developer's questions to people."""

from .lookups import (
    IssueReading, IsWriter, Lookup, ReadBlockers, ReadIssue, ReadLabelling, ReadRequest, ReadWording,
)
from .options import Intake, check_intake
from .questions import OpenQuestion, hear_answer, note_asked, open_question, question_text
from .reading import Issue, Labelling, Wording, is_among
from .rule import IssuePlan, issue_name, judge_issue, present_brief, to_judge
