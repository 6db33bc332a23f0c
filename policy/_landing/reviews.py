"""Whose words count, and what they come to."""

import re
from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

from attrs import frozen

from .reading import Comment, Request, Review, ReviewState, is_own

_COMMAND = re.compile(r"\s*/agent(?![\w/-])", re.IGNORECASE)


class Remark(NamedTuple):
    """Words for the developer. One that `asks` for changes begins a round; any other only goes with one."""

    key: str
    said: Review | Comment
    asks: bool


@frozen(kw_only=True)
class Reviews:
    """`remarks` are those that no round has answered. `objections` are the requests for changes that stand."""

    remarks: tuple[Remark, ...] = ()
    approvals: tuple[Review, ...] = ()
    objections: tuple[Review, ...] = ()
    last_at: datetime | None = None

    @property
    def ask_for_changes(self) -> bool:
        return any(each.asks for each in self.remarks)


def is_command(said: Review | Comment) -> bool:
    """Whether a writer speaks to the agent."""
    return command_of(said) is not None


def command_of(said: Review | Comment) -> str | None:
    """What a writer says to the agent."""
    found = _COMMAND.match(said.body) if said.writer and not is_own(said.body) else None
    return said.body[found.end() :] if found else None


def judge_reviews(request: Request, reviewers: Collection[str], answered: Collection[str]) -> Reviews:
    bots = {each.lower() for each in reviewers}

    def is_heard(said: Review | Comment) -> bool:
        return (said.writer or said.author.lower() in bots) and not is_own(said.body)

    reviews = sorted(filter(is_heard, request.reviews or ()), key=lambda each: each.at)
    comments = list(filter(is_heard, request.comments or ()))
    verdicts = {each.author.lower(): each for each in reviews if each.state is not ReviewState.COMMENTED}.values()
    objections = [each for each in verdicts if each.state is ReviewState.CHANGES_REQUESTED]
    asking = {each.id for each in objections}
    approvals = [each for each in verdicts if each.state is ReviewState.APPROVED]
    # What its author has approved since, or what was dismissed, is no longer wanted.
    approved_at = {each.author: each.at for each in approvals}
    withdrawn = {
        each.id
        for each in reviews
        if each.state is ReviewState.DISMISSED or each.at < approved_at.get(each.author, each.at)
    }
    remarks = [
        Remark(f"review {each.id}", each, each.id in asking or is_command(each))
        for each in reviews
        if each.id in asking or (each.body.strip() and each.id not in withdrawn)
    ] + [
        Remark(f"{'line' if each.path else 'comment'} {each.id}", each, is_command(each))
        for each in comments
        if not each.resolved and (is_command(each) or (each.path and each.review not in withdrawn))
    ]
    return Reviews(
        remarks=tuple(each for each in remarks if each.key not in answered),
        approvals=tuple(each for each in approvals if each.writer and each.author.lower() not in bots),
        objections=tuple(objections),
        last_at=max([each.at for each in reviews] + [each.at for each in comments], default=None),
    )
