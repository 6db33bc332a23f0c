import time
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import count
from typing import TYPE_CHECKING

from wipgate.policy._history import FORGE_BLIND_SPOTS, History, Unusable, span_of_pull_request
from wipgate.policy._names import repository_name
from wipgate.policy._time import check_timeout, require_zone

from .._errors import InputError, WipgateError, accepted
from .._files.paths import File
from ._rows import Row, history_of

if TYPE_CHECKING:
    from .._forge.client import ApiForge


def from_forge(
    forge_base: str,
    repositories: Iterable[str],
    *,
    forge: str | None = None,
    token_file: File | None = None,
    since: datetime | None = None,
    timeout: float = 300,
) -> History:
    """Read pull requests as tasks, each from its opening to its merge or closing.

    Args:
        forge_base: The forge's web address.
        repositories: Whose pull requests to read, each as `owner/name`.
        forge: `github` or `gitea`. By default `github` for github.com, and else `gitea`.
        token_file: A file that holds the access token.
        since: Keep only the requests that were opened at this time or later.
        timeout: Seconds for all repositories together.

    Raises:
        InputError: A name is invalid, or there is no usable request (`history_empty`, `history_unusable`).
        WipgateError: A repository cannot be read to its end. A part of it would understate the pressure.
        ValueError: `since` has no time zone, or `timeout` is invalid.
    """
    from .._forge.kinds import open_forge

    check_timeout(timeout)
    if since is not None:
        require_zone(since)
    given = [repositories] if isinstance(repositories, str) else repositories
    if not (names := list(dict.fromkeys(accepted(repository_name(name)) for name in given))):
        raise InputError("repository_required", "Name the repositories whose pull requests to read.")
    deadline = time.monotonic() + timeout
    with open_forge(forge_base, token_file, forge) as server:
        found = {name: list(_rows(server, name, since, deadline)) for name in names}
    return history_of(
        [row for rows in found.values() for row in rows],
        source=f"the pull requests of {', '.join(names)} at {server.base}",
        until=datetime.now(UTC),
        sees_integration=False,
        blind_spots=[*FORGE_BLIND_SPOTS, *(f"{name} shows no pull request." for name in names if not found[name])],
        if_empty=f"None was opened{f' since {since.isoformat()}' if since else ''}. Try a git clone.",
    )


def _rows(server: "ApiForge", repository: str, since: datetime | None, deadline: float) -> Iterator[Row]:
    from .._forge.http import HttpError

    requests, seen = server.pull_requests(repository, deadline).all(), set()
    for position in count(1):
        try:
            request = next(requests, None)
        except HttpError:
            raise
        # The fault is in one row, and the list goes on after it.
        except WipgateError as error:
            yield Unusable(f"{repository}, row {position} of its pull requests", str(error))
            continue
        if request is None:
            return
        if request.number not in seen and (since is None or request.created_at >= since):
            seen.add(request.number)
            yield span_of_pull_request(repository, request)
