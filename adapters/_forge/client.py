"""What wipgate asks of a forge of any kind. A `deadline` is a reading of `time.monotonic()`."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

from attrs import frozen

from wipgate.policy._names import branch_problem, commit_problem, repository_problem
from wipgate.policy._refusal import shown

from .._errors import WipgateError
from .http import Http
from .pulls import PullRequests
from .replies import unusable

# A shorter token could be part of any name by chance.
_TOKEN_LENGTH_MIN = 16


@frozen
class Repository:
    full_name: str
    default_branch: str
    empty: bool
    archived: bool

    @property
    def name(self) -> str:
        return self.full_name.lower()


class Head(NamedTuple):
    """`repository` is the name that the forge knows it by now. `commit` is None if it is empty."""

    repository: str
    commit: str | None


class Forge(ABC):
    """`base` is the web address, from which git fetches."""

    # Where the API is under `http.base`, and the query that asks for its longest page.
    api: str
    page: str

    def __init__(self, base: str, http: Http, token: str | None) -> None:
        self.base, self.http, self.token = base, http, token
        self._listed: dict[str, Repository] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.http.close()

    def path(self, repository: str) -> str:
        return f"{self.api}/repos/{checked_repository(repository)}"

    @abstractmethod
    def pull_requests(self, repository: str, deadline: float) -> PullRequests: ...

    def repositories(self, owner: str, deadline: float) -> list[Repository]:
        """A user's or an organization's."""
        rows = self._repository_rows(owner, deadline)
        self._listed = {each.name: each for each in map(self._repository, rows)}
        return list(self._listed.values())

    def head(self, name: str, deadline: float) -> Head:
        """Of the default branch. One request for a repository that was just listed, else two."""
        found = self._listed.get(name) or self._repository(self.http.get(self.path(name), deadline=deadline))
        if found.empty:
            return Head(found.name, None)
        if problem := branch_problem(found.default_branch):
            raise unusable(f"the default branch {shown(found.default_branch)} {problem}")
        if (commit := self._commit(found.name, found.default_branch, deadline)) is None:
            return Head(found.name, None)
        self._refuse_echo(commit)
        if problem := commit_problem(commit):
            raise unusable(f"the branch's commit {problem}")
        return Head(found.name, commit)

    @abstractmethod
    def git_authorization(self) -> str | None:
        """The Authorization header of a fetch."""

    def shows_token(self, text: str) -> bool:
        token = (self.token or "").lower()
        return token in text.lower() if len(token) >= _TOKEN_LENGTH_MIN else bool(token) and token == text.lower()

    def redacted(self, text: str) -> str:
        return text.replace(self.token, "[token]") if self.token else text

    @abstractmethod
    def _repository_rows(self, owner: str, deadline: float) -> Iterator[Any]: ...

    @abstractmethod
    def _read_repository(self, row: object) -> Repository: ...

    @abstractmethod
    def _commit(self, repository: str, branch: str, deadline: float) -> str | None:
        """None if the repository is empty."""

    def _repository(self, row: object) -> Repository:
        found = self._read_repository(row)
        self._refuse_echo(found.full_name, found.default_branch)
        return found

    def _refuse_echo(self, *texts: str) -> None:
        """Names and commits go into receipts, paths and arguments."""
        if len(self.token or "") >= _TOKEN_LENGTH_MIN and any(map(self.shows_token, texts)):
            raise unusable("it repeats the token")


def checked_repository(name: str) -> str:
    """A name from a server is checked like any other before it becomes part of a path."""
    if problem := repository_problem(name):
        raise WipgateError("invalid_repository", f"The repository {shown(name)} {problem}.")
    return name
