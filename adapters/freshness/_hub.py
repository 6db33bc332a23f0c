"""A hub over HTTP, by the contract in docs/freshness.md. It never gets the forge's token."""

import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from typing import Any, TypeVar
from urllib.parse import quote

from wipgate.policy._config import SLUG, HubPaths
from wipgate.policy._freshness import FORGE, Answer, Candidate, Identity, Outcome
from wipgate.policy._time import parse_instant

from .._forge.client import Head
from .._forge.http import Http, HttpError
from .._forge.token import read_hub_token
from ._target import UNREACHABLE, TargetError

T = TypeVar("T")

ANSWER_SCHEMA = "repository-projection-reconcile.v1"
SNAPSHOTS_AT_ONCE = 4

# 422 is no refusal: frameworks answer it to a request that they cannot read, and a refusal leaves the coverage's share.
_STATUS_OUTCOMES = {202: Outcome.QUEUED, 409: Outcome.REFUSED}


class Hub:
    def __init__(self, base: str, paths: HubPaths, owner: str) -> None:
        self._http = Http(base, token=read_hub_token(), name="The hub")
        self._paths, self._owner = paths, owner
        self._slugs: dict[str, str] = {}

    def identify(self, deadline: float, *, create: bool) -> tuple[str, Identity]:
        try:
            return hub_name(self._http.base), _identity(self._http.get(self._paths.identity, deadline=deadline))
        except HttpError as error:
            raise TargetError(UNREACHABLE, str(error)) from error

    def repositories(self, deadline: float) -> list[Candidate]:
        try:
            rows = list(self._http.pages(self._paths.repositories, deadline=deadline))
        except HttpError as error:
            raise TargetError(UNREACHABLE, str(error)) from error
        active = {}
        for row in rows:
            if not (slug := _said(row, "slug", str)):
                raise TargetError(UNREACHABLE, f"The hub at {self._http.base} lists a repository with no slug.")
            if row.get("status") in (None, "active"):
                name = (slug if "/" in slug else f"{self._owner}/{slug}").lower()
                self._slugs[name] = slug
                active[name] = Candidate(name, last_state_synced_at=parse_instant(row.get("last_state_synced_at")))
        return list(active.values())

    def backing_times(self, repositories: list[str], deadline: float) -> dict[str, datetime]:
        def read(repository: str) -> datetime | None:
            if time.monotonic() >= deadline:
                return None
            try:
                snapshot = self._http.get(self._path(self._paths.snapshot, repository), deadline=deadline)
            except HttpError:
                return None
            return parse_instant(_said(snapshot, "backing_synced_at", str))

        threads = ThreadPoolExecutor(SNAPSHOTS_AT_ONCE)
        try:
            return {name: at for name, at in zip(repositories, threads.map(read, repositories), strict=True) if at}
        finally:
            threads.shutdown(wait=False, cancel_futures=True)

    def reconcile(self, repository: str, head: Head, fire_id: str, deadline: float) -> Answer:
        request = {"repository": head.repository, "expected_commit": head.commit, "source": FORGE, "fire_id": fire_id}
        path = self._path(self._paths.reconcile, repository)
        status, body = self._http.post(path, request, deadline=deadline, accept=(200, *_STATUS_OUTCOMES))
        return Answer(
            outcome=_outcome(status, body),
            identity=_identity(body),
            reason=_said(body, "reason", str),
            detail=_said(body, "detail", str),
            expected_commit=_said(body, "expected_commit", str),
            derived_commit=_said(body, "derived_commit", str),
        )

    def close(self) -> None:
        self._http.close()

    def _path(self, template: str, repository: str) -> str:
        return template.replace(SLUG, quote(self._slugs[repository], safe=""))


def hub_name(base: str) -> str:
    return f"hub:{base}"


def _said(reply: Any, key: str, kind: type[T]) -> T | None:
    value = reply.get(key) if isinstance(reply, dict) else None
    return value if isinstance(value, kind) else None


def _outcome(status: int, reply: Any) -> str | None:
    """A status can take a success away, but never hides a refusal or a failure."""
    said = _said(reply, "outcome", str) if _said(reply, "schema", str) == ANSWER_SCHEMA else None
    return said if said in (Outcome.REFUSED, Outcome.FAILED) else _STATUS_OUTCOMES.get(status, said)


def _identity(reply: Any) -> Identity:
    return Identity(_said(reply, "primary", bool), _said(reply, "instance_label", str))
