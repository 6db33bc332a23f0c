"""What wipgate reads from a Forgejo or Gitea server."""

from typing import NamedTuple
from urllib.parse import quote

from attrs import frozen

from wipgate.policy._names import branch_problem, commit_problem, repository_problem
from wipgate.policy._refusal import shown

from .._errors import WipgateError
from .http import Http
from .replies import structured, unusable
from .token import read_token

PAGE = "limit=50"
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


@frozen
class _Commit:
    id: str


@frozen
class _Branch:
    commit: _Commit


class Head(NamedTuple):
    """`repository` is the name that the forge knows it by now. `commit` is None if it is empty."""

    repository: str
    commit: str | None


class Forge:
    """A `deadline` is a reading of `time.monotonic()`."""

    def __init__(self, base: str, token_file: str | None) -> None:
        self.token = read_token(token_file)
        self.http = Http(base, token=self.token)
        self._listed: dict[str, Repository] = {}

    def repositories(self, owner: str, deadline: float) -> list[Repository]:
        """A user's or an organization's."""
        rows = self.http.pages(f"/api/v1/users/{quote(owner, safe='')}/repos?{PAGE}", deadline=deadline)
        self._listed = {each.name: each for each in map(self._repository, rows)}
        return list(self._listed.values())

    def head(self, name: str, deadline: float) -> Head:
        """Of the default branch. One request for a repository that was just listed, else two."""
        found = self._listed.get(name) or self._repository(self.http.get(repository_path(name), deadline=deadline))
        if found.empty:
            return Head(found.name, None)
        if problem := branch_problem(found.default_branch):
            raise unusable(f"the default branch {shown(found.default_branch)} {problem}")
        path = f"{repository_path(found.name)}/branches/{quote(found.default_branch)}"
        commit = structured(self.http.get(path, deadline=deadline), _Branch).commit.id
        self._refuse_echo(commit)
        if problem := commit_problem(commit):
            raise unusable(f"the branch's commit {problem}")
        return Head(found.name, commit)

    def close(self) -> None:
        self.http.close()

    def shows_token(self, text: str) -> bool:
        token = (self.token or "").lower()
        return token in text.lower() if len(token) >= _TOKEN_LENGTH_MIN else bool(token) and token == text.lower()

    def redacted(self, text: str) -> str:
        return text.replace(self.token, "[token]") if self.token else text

    def _repository(self, row: object) -> Repository:
        found = structured(row, Repository)
        self._refuse_echo(found.full_name, found.default_branch)
        return found

    def _refuse_echo(self, *texts: str) -> None:
        """Names and commits go into receipts, paths and arguments."""
        if len(self.token or "") >= _TOKEN_LENGTH_MIN and any(map(self.shows_token, texts)):
            raise unusable("it repeats the token")


def repository_path(name: str) -> str:
    """A name from a server is checked like any other before it becomes part of a path."""
    if problem := repository_problem(name):
        raise WipgateError("invalid_repository", f"The repository {shown(name)} {problem}.")
    return f"/api/v1/repos/{name}"
