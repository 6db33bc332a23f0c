"""What every forge can do, plain git too. Whatever needs an API is in `client.py`."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Self

from attrs import evolve

from wipgate.policy._sync import RequestText

from .._errors import InputError, WipgateError
from .._workspace import Remote
from .http import HttpError

# A time-out, too early, and too many.
_PASSING = (408, 425, 429)


class ForgeAway(WipgateError):
    """The forge gave no answer, or none that will last. The same call may succeed later."""


class ForgeRefused(WipgateError):
    """The forge said no, and will again until a person changes something. The message has its words."""


class Forge(ABC):
    """A `deadline` is a reading of `time.monotonic()`."""

    base: str
    token: str | None = None
    push_advice = "Check the address and the name, and that your own git can push there without asking."

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def remote(self, repository: str) -> Remote:
        """Where git fetches and pushes, and how it signs in. An outage does not make this fail."""

    @abstractmethod
    def open_request(
        self, repository: str, branch: str, base: str, text: RequestText, *, since: datetime, deadline: float
    ) -> int | None:
        """The number of the pushed branch's pull request, or None where the branch stands for it.

        It is safe to repeat: none is opened if the branch has one that is open, or that ended at `since` or later.
        Raises only `ForgeAway` and `ForgeRefused`.
        """

    @abstractmethod
    def try_access(self, deadline: float) -> None:
        """Raises `InputError` with the way out if it will take no work at all, and `ForgeAway` if it does not say."""

    @abstractmethod
    def try_repository(self, repository: str, deadline: float) -> None:
        """Likewise for one repository. Whether git may push there is tried apart."""


def found_at(remote: Remote, url: str) -> Remote:
    """Git goes there instead. The remote keeps its own URL, by which its bare copy and workspaces are found."""
    return (
        remote
        if url == remote.url
        else evolve(remote, settings={**remote.settings, f"url.{url}.insteadOf": remote.url})
    )


@contextmanager
def away_or_refused() -> Iterator[None]:
    """Every failure of a call to an API becomes one of the two."""
    try:
        yield
    except WipgateError as error:
        if _will_last(error):
            raise ForgeRefused("forge_refused", str(error)) from error
        raise ForgeAway("forge_away", str(error)) from error


def _will_last(error: WipgateError) -> bool:
    if isinstance(error, HttpError) and error.code == "http_status":
        return error.status is not None and 400 <= error.status < 500 and error.status not in _PASSING
    is_untrusted = error.code == "http_unreachable" and "CERTIFICATE_VERIFY_FAILED" in str(error)
    return is_untrusted or isinstance(error, InputError) or error.code in ("http_redirect", "invalid_repository")
