"""Tasks from issues, and a developer's questions to people."""

from .reading import Issue, Labelling, Wording
