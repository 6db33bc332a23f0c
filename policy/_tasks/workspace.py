"""What is known of the workspace in which a task's jobs work."""

from datetime import datetime

from attrs import field, frozen

from .._wire import OPTIONAL


@frozen
class KeptWork:
    """Work that never reached the forge, and was kept when its workspace was removed.

    Attributes:
        host: Where it is.
        command: Gets it back, on that host.
    """

    host: str
    command: str


@frozen(kw_only=True)
class Workspace:
    """A task's workspace, and how far its work is published. Its branch is the task's link.

    Attributes:
        host: Where its last developer has worked.
        path: The workspace on that host; None once it is removed.
        base: The branch that its work is meant for.
        unpublished: Whether that host may have work that is not on the branch.
        accepted: The head with which its developer has passed. None while another is at work.
        published: The branch's head, as wipgate has last pushed it.
        opener: The host that has last set about opening its pull request, at `opener_at`.
        requested: Whether its pull request has been opened.
        problem: Why the last try to publish has failed.
        refused: Whether that was a refusal, so that only `retry` tries again.
        kept: Work that can still be got back.
    """

    host: str
    path: str | None
    base: str
    unpublished: bool = field(default=False, metadata=OPTIONAL)
    accepted: str | None = field(default=None, metadata=OPTIONAL)
    published: str | None = field(default=None, metadata=OPTIONAL)
    opener: str | None = field(default=None, metadata=OPTIONAL)
    opener_at: datetime | None = field(default=None, metadata=OPTIONAL)
    requested: bool = field(default=False, metadata=OPTIONAL)
    problem: str | None = field(default=None, metadata=OPTIONAL)
    refused: bool = field(default=False, metadata=OPTIONAL)
    kept: tuple[KeptWork, ...] = field(default=(), metadata=OPTIONAL)
