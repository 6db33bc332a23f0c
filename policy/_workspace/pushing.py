"""How a push ends, and whether git's words are a "no" or an outage."""

import re

from attrs import frozen

from .accepting import named

_BUSY = re.compile(r"(?:error:|HTTP) (?:408|429|5\d\d)\b|rate limit|internal server error", re.IGNORECASE)
_NO_LOGIN = r"authentication failed|could not read (?:username|password)|permission denied \(publickey"
_NO = re.compile(
    rf"{_NO_LOGIN}|\[remote rejected\]|(?:error:|HTTP) [34]\d\d\b"
    r"|permission denied|permission to .* denied|access denied|not allowed|not authorized|host key verification failed"
    r"|repository (?:'.*' )?not found|does not appear to be a git repository|dubious ownership|invalid refspec"
    r"|certificate (?:problem|verification failed)|unable to find remote helper",
    re.IGNORECASE,
)


@frozen
class Pushed:
    """`head` is the branch's, which is not the accepted one if others' pushes were taken in."""

    head: str


@frozen
class Conflict:
    files: tuple[str, ...]

    @property
    def feedback(self) -> str:
        return f"Someone has pushed to the branch meanwhile, and their changes conflict in: {named(self.files)}"


@frozen
class Refused:
    words: str


@frozen
class Away:
    words: str


def failure_of(words: str) -> Refused | Away:
    """Only a plain "no" needs a person. All else is tried again."""
    refused = "hook declined" in words or (_NO.search(words) and not _BUSY.search(words))
    return Refused(words) if refused else Away(words)


def is_locked_out(refusal: str, *, was_reached: bool) -> bool:
    """Whether no task is to blame, as when a token expires. A repository that never answered may be a task's typo."""
    return was_reached or re.search(_NO_LOGIN, refusal, re.IGNORECASE) is not None
