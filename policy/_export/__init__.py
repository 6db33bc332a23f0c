"""Build definitions as workflows."""

from .forgejo import Export, export_workflows
