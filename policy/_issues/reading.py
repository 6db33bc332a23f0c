"""What is read of a repository's issues. Every time is by the forge's clock."""

from collections.abc import Iterable
from datetime import datetime

from attrs import frozen


@frozen(kw_only=True)
class Issue:
    """An issue, and never a pull request. One that was deleted or moved away is not `open`.

    Attributes:
        number: Its number in its repository.
        url: Its page.
        author: A login; None for a bot, or an account that was deleted.
        title: As it was typed.
        body: As it was typed, whole, with any hidden text.
        open: Whether it is open.
        labels: Their names.
        updated_at: When anything of it last changed.
    """

    number: int
    url: str
    author: str | None
    title: str
    body: str
    open: bool
    labels: tuple[str, ...]
    updated_at: datetime


@frozen(kw_only=True)
class Labelling:
    """The last time that an issue was given a label.

    Attributes:
        id: It differs each time.
        by: A login.
        writer: Whether that account may push to the repository.
        at: When.
    """

    id: str
    by: str
    writer: bool
    at: datetime


@frozen(kw_only=True)
class Wording:
    """An issue's text, and a time after which that has surely not changed."""

    title: str
    body: str
    since: datetime


def is_among(label: str, names: Iterable[str]) -> bool:
    return label.casefold() in map(str.casefold, names)
