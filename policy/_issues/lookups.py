"""What the rule may ask of the forge. It asks one thing at a time, and only what it lacks."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, Generic, TypeVar, cast

from attrs import field, frozen

from .._landing import Unreadable
from .._sync import Finding, Watch
from .reading import Issue, Labelling, Wording

T = TypeVar("T")


class Lookup(Generic[T]):
    """Its answer is a `T`, or `Unreadable`."""


@frozen
class ReadIssue(Lookup[Issue]):
    number: int


@frozen
class ReadLabelling(Lookup[Labelling]):
    number: int
    label: str


@frozen
class ReadWording(Lookup[Wording]):
    number: int


@frozen
class ReadBlockers(Lookup[tuple[str, ...]]):
    """The names of the open ones."""

    number: int


@frozen
class IsWriter(Lookup[bool]):
    login: str


@frozen
class ReadRequest(Lookup[Finding]):
    watch: Watch


class NotKnown(Exception):
    """With no `problem`, it has not been asked yet."""

    def __init__(self, lookup: Lookup[Any], problem: str | None = None) -> None:
        self.lookup, self.problem = lookup, problem


@frozen(kw_only=True)
class IssueReading:
    """What was read of one repository since `at`. `listed` are its open issues that have `label`, by their numbers."""

    repository: str
    label: str
    at: datetime
    listed: Mapping[int, Issue] = field(hash=False)
    answers: Mapping[Lookup[Any], object] = field(hash=False)

    def ask(self, lookup: Lookup[T]) -> T:
        if lookup not in self.answers:
            raise NotKnown(lookup)
        if isinstance(answer := self.answers[lookup], Unreadable):
            raise NotKnown(lookup, answer.problem)
        return cast(T, answer)
