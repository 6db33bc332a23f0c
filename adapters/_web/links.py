"""Where a page may point. Every page is at the top level and every link relative, so a proxy may add any prefix."""

from typing import NamedTuple
from urllib.parse import urlencode

from wipgate.policy._status import PAGE_ROWS


class Links(NamedTuple):
    """A page that is not `served` is a file, and has no links to others. `forge` is the forge's web address."""

    served: bool = False
    forge: str | None = None
    forge_kind: str | None = None

    def to(self, route: str, /, **query: object) -> str:
        given = {key: value for key, value in query.items() if value}
        return f"{route}?{urlencode(given, safe='/')}" if given else route

    def pull_request(self, repository: str | None, number: int) -> str | None:
        if self.forge is None or repository is None:
            return None
        return f"{self.forge}/{repository}/{'pull' if self.forge_kind == 'github' else 'pulls'}/{number}"


class Paging(NamedTuple):
    """`before` and `after` are the words and the address of a link, if there is such a page."""

    first: int
    words: str
    before: tuple[str, str] | None
    after: tuple[str, str] | None


def paging(address: str, page: int, shown: int, total: int | None, *, has_more: bool) -> Paging:
    """`address` is that of the first page."""
    first = (page - 1) * PAGE_ROWS + 1
    words = f"{first:,}\N{EN DASH}{first + shown - 1:,}{'' if total is None else f' of {total:,}'}" if shown else ""
    numbered = f"{address}{'&' if '?' in address else '?'}page="
    before = ("Previous", f"{numbered}{page - 1}") if page > 1 else None
    return Paging(first, words, before, ("Next", f"{numbered}{page + 1}") if has_more else None)
