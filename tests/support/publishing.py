"""The record of one task with a workspace, at each step from its admission to its request."""

from attrs import evolve

from wipgate.policy._tasks import Link, Workspace

from .records import ended, task


def having(before, **fields):
    return evolve(before, workspace=evolve(before.workspace, **fields))


AT_WORK = task(link=Link("fix"), workspace=Workspace(host="here", path="/root/t", base="main", unpublished=True))
ACCEPTED = having(evolve(AT_WORK, dispatches=(ended(),)), accepted="head")
PUSHED = having(ACCEPTED, unpublished=False, published="head")
REQUESTED = having(PUSHED, requested=True)
REFUSAL = {"problem": "It is protected.", "refused": True}
