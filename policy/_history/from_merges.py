"""Spans from merged work: a branch from its first commit, or a pull request from its opening, to its end."""

import re
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import NamedTuple

from .._names import repository_problem
from .._sync import PullRequest
from .history import Landing, TaskSpan, Unusable

# Seconds since 1970. An earlier date is that of a clock that was never set, which may have run for a while.
_EARLIEST = int(datetime(1981, 1, 1, tzinfo=UTC).timestamp())
_SUBJECT_MAX = 100
_ORIGIN = re.compile(r"(?:(?!file:)[a-z][a-z0-9+.-]*://[^/]+/|[^/:]+:(?!//))(?:.*/)?([^/]+/[^/]+?)(?:\.git)?/*", re.I)

_BLIND_SPOTS = (
    "git shows only branches that were merged. Abandoned work, work that is still open, and work before a branch's "
    "first commit are unseen, so more was in flight than is counted.",
    "Admissions, waits, time in integration and runs are unseen. A branch that was merged into another counts with it.",
)
_CUT_OFF = "it reaches the boundary of this shallow clone; run git fetch --unshallow"

FORGE_BLIND_SPOTS = (
    "A task is seen from the opening of its pull request to its merge or closing. Development before that, and work "
    "that had no request, are unseen, so more was in flight, and for longer, than is counted.",
    "With development unseen, integration cannot be told apart from it: open requests, drafts too, count as in "
    "flight, and integration is not measured.",
    "Admissions, waits and runs are unseen. A request that was reopened counts as open throughout.",
)


class Commit(NamedTuple):
    """Times are seconds since 1970, or None if git cannot read them. Only a merge needs its subject."""

    parents: tuple[str, ...]
    authored: int | None
    committed: int | None
    subject: str = ""


class Merges(NamedTuple):
    rows: list[TaskSpan | Unusable]
    blind_spots: list[str]
    landings: list[Landing]


def merged_branches(
    commits: Mapping[str, Commit], tip: str, *, branch: str, repository: str | None, shallow: bool, until: datetime
) -> Merges:
    """A span for each branch that was merged into `branch`. `commits` are all that its `tip` reaches."""
    line = list(_main_line(commits, tip, branch))[::-1]
    seen: set[str] = set()
    # Below a shallow clone's boundary, the main line's own commits cannot be told from a branch's.
    doubtful: set[str] = set()
    rows: list[TaskSpan | Unusable] = []
    landings: list[Landing] = []
    for id, sides, _ in line:
        seen.add(id)
        merge = commits[id]
        if len(merge.parents) == 1:
            landings.append(Landing(merge.committed or 0, 1, seen=False))
        for side in sides:
            own = _take_unseen(commits, side, seen)
            parent = f"^{merge.parents.index(side) + 1}" if len(sides) > 1 else ""
            name = f"{id[:12]}{parent} {merge.subject[:_SUBJECT_MAX]}".strip()
            rootless = any(not commits[each].parents for each in own)
            if shallow and (rootless or any(not doubtful.isdisjoint(commits[each].parents) for each in own)):
                doubtful.update(own)
                rows.append(Unusable(name, _CUT_OFF))
            elif rootless:
                rows.append(Unusable(name, "it merges an unrelated history"))
            else:
                rows.append(_span(name, repository, [commits[each] for each in own], merge, until))
                landings.append(Landing(merge.committed or 0, len(own), seen=True))

    blind_spots = list(_BLIND_SPOTS)
    if turned := sum(is_foxtrot for _, _, is_foxtrot in line):
        blind_spots.append(
            f"Foxtrot merges, which took {branch} into a branch that was then pushed as {branch}: {turned:,} in its "
            "whole history. Such a branch ends at that merge, since the push is unseen."
        )
    if shallow:
        blind_spots.append("This is a shallow clone, so what lies before its boundary is unseen.")
    if repository is None:
        blind_spots.append("The repository's name is not known, so only global limits apply. Give it as owner/name.")
    return Merges(rows, blind_spots, landings)


def repository_of(url: str) -> str | None:
    """The last two parts of a remote's path. A folder on this machine names no owner."""
    found = _ORIGIN.fullmatch(url)
    return found[1].lower() if found and repository_problem(found[1]) is None else None


def _main_line(commits: Mapping[str, Commit], tip: str, branch: str) -> Iterator[tuple[str, tuple[str, ...], bool]]:
    """Newest first: each commit of the branch itself, the parents that it merged, and whether it is a foxtrot merge.

    A foxtrot merge has the main line as its second parent. Only the subject that git wrote for it shows this.
    """
    name = re.escape(branch)
    foxtrot = re.compile(rf"Merge (branch '{name}'|remote-tracking branch '[^/']+/{name}')( of \S+)?( into [^' ]\S*)?")
    id = tip
    while parents := commits[id].parents:
        if turned := len(parents) == 2 and bool(foxtrot.fullmatch(commits[id].subject)):
            parents = parents[::-1]
        yield id, parents[1:], turned
        id = parents[0]
    yield id, (), False


def _take_unseen(commits: Mapping[str, Commit], tip: str, seen: set[str]) -> list[str]:
    """The commits that `tip` reaches and that are not in `seen`, to which they are added."""
    own, ahead = [], [tip]
    while ahead:
        if (id := ahead.pop()) not in seen:
            seen.add(id)
            own.append(id)
            ahead += commits[id].parents
    return own


def _span(name: str, repository: str | None, own: list[Commit], merge: Commit, until: datetime) -> TaskSpan | Unusable:
    # A rebase keeps the author's date, and renews the committer's.
    authored = [each.authored or 0 for each in own if len(each.parents) == 1]
    if not authored:
        return Unusable(name, "it merges no commit of its own")
    started, merged = min(authored), merge.committed or 0
    if min(started, merged) < _EARLIEST:
        return Unusable(name, "one of its dates is unreadable, or from a clock that was not set (before 1981)")
    if max(started, merged) > until.timestamp():
        return Unusable(name, "one of its dates lies in the future")
    if started > merged:
        return Unusable(name, "its first commit is dated after its merge")
    started_at, closed_at = datetime.fromtimestamp(started, UTC), datetime.fromtimestamp(merged, UTC)
    return TaskSpan(task=name, repository=repository, started_at=started_at, closed_at=closed_at)


def span_of_pull_request(repository: str, request: PullRequest) -> TaskSpan:
    name = f"{repository}#{request.number}"
    return TaskSpan(task=name, repository=repository, started_at=request.created_at, closed_at=request.closed_at)
