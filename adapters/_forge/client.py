"""What wipgate asks of a forge that has an API. A `deadline` is a reading of `time.monotonic()`."""

import time
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import datetime
from typing import Any, NamedTuple
from urllib.parse import quote

from attrs import evolve, frozen

from wipgate.policy._names import branch_problem, commit_problem, repository_problem
from wipgate.policy._refusal import shown
from wipgate.policy._sync import RequestText, standing_request

from .._errors import InputError, WipgateError
from .._system.child import GH_VARIABLES, TOKEN_VARIABLE
from .._workspace import Remote
from .forge import Forge, ForgeRefused, away_or_refused, found_at
from .http import Http, HttpError
from .pulls import PullRequests
from .replies import structured, unusable
from .route import git_variables

# A shorter token could be part of any name by chance.
_TOKEN_LENGTH_MIN = 16
_NAME_SECONDS = 10.0


@frozen
class Repository:
    """`empty` is None if the forge does not say."""

    full_name: str
    default_branch: str
    empty: bool | None
    archived: bool

    @property
    def name(self) -> str:
        return self.full_name.lower()


@frozen
class Status:
    id: int
    context: str
    description: str | None


@frozen
class _Made:
    number: int


class Head(NamedTuple):
    """`repository` is the name that the forge knows it by now. `commit` is None if it is empty."""

    repository: str
    commit: str | None


class ApiForge(Forge):
    """`base` is the web address, from which git fetches. A `borrowed` token is another program's."""

    # Where the API is under `http.base`, and the query that asks for its longest page.
    api = ""
    page: str
    # What a token needs to push and to open requests.
    rights: str

    def __init__(self, base: str, http: Http, token: str | None, *, borrowed: bool = False) -> None:
        self.base, self.http, self.token, self._borrowed = base, http, token, borrowed
        self.push_advice = f"Give a token that has {self.rights}, of an account that may push there."
        self._listed: dict[str, Repository] = {}

    def close(self) -> None:
        self.http.close()

    def path(self, repository: str) -> str:
        return f"{self.api}/repos/{checked_repository(repository)}"

    @abstractmethod
    def pull_requests(self, repository: str, deadline: float) -> PullRequests: ...

    def remote(self, repository: str) -> Remote:
        """git follows no redirect, so the API is asked for today's name. If that fails, git will meet the cause."""
        name = checked_repository(repository)
        with suppress(WipgateError):
            found = self.repository(name, time.monotonic() + _NAME_SECONDS)
            name = checked_repository(found.name)
        today = self.remote_named(name)
        return found_at(evolve(today, url=self.remote_named(repository).url), today.url)

    def remote_named(self, repository: str) -> Remote:
        url = f"{self.base}/{repository}.git"
        # git would take the header along to wherever a redirect leads. The whole URL outranks the user's settings.
        settings = {
            "http.followRedirects": "false",
            f"http.{url}.followRedirects": "false",
            "transfer.bundleURI": "false",
            "credential.helper": "",
            "core.askPass": "true",
        }
        if authorization := self.git_authorization():
            settings[f"http.{self.base}/.extraHeader"] = f"Authorization: {authorization}"
        secrets = (str(authorization).partition(" ")[2], self.token) if self.token else ()
        return Remote(url, settings, git_variables(self.base), secrets)

    def open_request(
        self, repository: str, branch: str, base: str, text: RequestText, *, since: datetime, deadline: float
    ) -> int:
        def existing() -> int | None:
            return standing_request(self.pull_requests(repository, deadline).current(since), branch, since)

        with away_or_refused():
            if (number := existing()) is not None:
                return number
            wanted = {"head": branch, "base": base, "title": text.title, "body": text.body}
            try:
                _, made = self.http.post(f"{self.path(repository)}/pulls", wanted, deadline=deadline, retry=False)
            except HttpError as error:
                # Gitea's and GitHub's answers if another was quicker. They have other causes too.
                if error.status not in (409, 422) or (number := existing()) is None:
                    raise
                return number
            return structured(made, _Made).number

    def try_access(self, deadline: float) -> None:
        if not self.token:
            way_out = f"Set {TOKEN_VARIABLE}, or give a token file. For a host with no API, choose the forge git."
            raise InputError("forge_refused", f"A push to {self.base} needs a token that has {self.rights}. {way_out}")
        with as_input("Check the forge's address, its kind and the token."):
            try:
                self.http.get(f"{self.api}/user/repos?{self.page}", deadline=deadline)
            except HttpError as error:
                # A good token need not have this right.
                if error.status != 403:
                    raise

    def try_repository(self, repository: str, deadline: float) -> None:
        with as_input(f"Check the name {repository}. {self.push_advice}"):
            row = self.http.get(self.path(repository), deadline=deadline)
            found = self._repository(row)
            problem = "is archived. Unarchive it" if found.archived else self._obstacle(row)
            if not (problem or found.empty):
                self._try_requests(repository, deadline)
        if problem:
            raise InputError("forge_refused", f"The repository {repository} {problem}, or leave it out.")

    def repository(self, name: str, deadline: float) -> Repository:
        return self._repository(self.http.get(self.path(name), deadline=deadline, remember=True))

    def repositories(self, owner: str, deadline: float) -> list[Repository]:
        """A user's or an organization's."""
        rows = self._repository_rows(owner, deadline)
        self._listed = {each.name: each for each in map(self._repository, rows)}
        return list(self._listed.values())

    def head(self, name: str, deadline: float) -> Head:
        """Of the default branch. One request for a repository that was just listed, else two."""
        found = self._listed.get(name) or self.repository(name, deadline)
        if found.empty:
            return Head(found.name, None)
        if problem := branch_problem(found.default_branch):
            raise unusable(f"the default branch {shown(found.default_branch)} {problem}")
        if (commit := self._commit(found.name, found.default_branch, deadline)) is None:
            return Head(found.name, None)
        self.refuse_echo(commit)
        if problem := commit_problem(commit):
            raise unusable(f"the branch's commit {problem}")
        return Head(found.name, commit)

    def post_status(self, repository: str, commit: str, status: Mapping[str, str], deadline: float) -> Any:
        path = f"{self.path(repository)}/statuses/{quote(commit, safe='')}"
        return self.http.post(path, status, deadline=deadline)[1]

    @abstractmethod
    def statuses(self, repository: str, commit: str, context: str, deadline: float) -> dict[int, str]:
        """The descriptions under one context, by their ids, which rise."""

    @abstractmethod
    def git_authorization(self) -> str | None:
        """The Authorization header of a fetch."""

    def without_token(self, variables: Mapping[str, str]) -> dict[str, str]:
        """The caller may keep our token under a name of its own too. What belongs to `gh` stays."""
        return {
            name: value
            for name, value in variables.items()
            if self._borrowed or name in GH_VARIABLES or not self._shows_token(value)
        }

    def refuse_echo(self, *texts: str) -> None:
        """Names and commits go into receipts, paths and arguments."""
        if len(self.token or "") >= _TOKEN_LENGTH_MIN and any(map(self._shows_token, texts)):
            raise unusable("it repeats the token")

    def redacted(self, text: str) -> str:
        if self.token:
            as_sent = str(self.git_authorization()).partition(" ")[2]
            text = "[token]".join(part.replace(self.token, "[token]") for part in text.split(as_sent))
        return text

    def cleaned(self, text: str) -> str:
        """Others' text, fit to be stored. JSON may have half of a surrogate pair."""
        return self.redacted(text).encode(errors="replace").decode()

    @abstractmethod
    def _repository_rows(self, owner: str, deadline: float) -> Iterator[Any]: ...

    @abstractmethod
    def _read_repository(self, row: object) -> Repository: ...

    @abstractmethod
    def _commit(self, repository: str, branch: str, deadline: float) -> str | None:
        """None if the repository is empty."""

    def _obstacle(self, row: object) -> str | None:
        """What a repository's row says against taking work, and the way out."""
        return None

    def _try_requests(self, repository: str, deadline: float) -> None:
        self.http.get(f"{self.path(repository)}/pulls?{self.page}", deadline=deadline)

    def _statuses(self, path: str, deadline: float) -> list[Status]:
        return [structured(row, Status) for row in self.http.pages(f"{path}?{self.page}", deadline=deadline)]

    def _shows_token(self, text: str) -> bool:
        token = (self.token or "").lower()
        return token in text.lower() if len(token) >= _TOKEN_LENGTH_MIN else bool(token) and token == text.lower()

    def _repository(self, row: object) -> Repository:
        found = self._read_repository(row)
        self.refuse_echo(found.full_name, found.default_branch)
        return found


@contextmanager
def as_input(way_out: str) -> Iterator[None]:
    try:
        with away_or_refused():
            yield
    except ForgeRefused as error:
        if isinstance(own := error.__cause__, InputError):
            # It has a way out already.
            raise own from None
        raise InputError(error.code, f"{error} {way_out}") from error


def checked_repository(name: str) -> str:
    """A name from a server is checked like any other before it becomes part of a path."""
    if problem := repository_problem(name):
        raise WipgateError("invalid_repository", f"The repository {shown(name)} {problem}.")
    return name
