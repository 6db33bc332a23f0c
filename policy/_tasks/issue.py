"""What a task remembers of the issue that it was admitted from."""

from datetime import datetime

from attrs import field, frozen

from .._wire import OPTIONAL


@frozen(kw_only=True)
class FromIssue:
    """The issue behind a task.

    Attributes:
        number: Its number in the task's repository.
        url: Its page.
        label: The label that admitted it, by which it is judged.
        labelling: Which giving of that label it was.
        text: The digest of the brief that was last taken from it.
        noted_at: When this was last changed. A reading that began before then is out of date.
        outdated: The developer's job that began with an older text, until a person accepts its work.
        dropped_at: By the forge's clock, its last change when it was found closed or without its label.
        goes_on_from: If the task has kept an earlier life's link: a request that ends after this is its own.
    """

    number: int
    url: str
    label: str
    labelling: str
    text: str
    noted_at: datetime
    outdated: str | None = field(default=None, metadata=OPTIONAL)
    dropped_at: datetime | None = field(default=None, metadata=OPTIONAL)
    goes_on_from: datetime | None = field(default=None, metadata=OPTIONAL)
