"""The one client for JSON over HTTP. Every call is bounded in time and size, and the token stays with its origin."""

import json
import re
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from threading import RLock
from typing import Any, NamedTuple, NoReturn, Self
from urllib.parse import urljoin

from urllib3 import ProxyManager, exceptions
from urllib3.util import Url, parse_url

from .._errors import InputError, WipgateError
from .._files.text import MIB, is_deeper
from .token import checked_token
from .transport import REPLY_BYTES_MAX, RETRIES, OutOfTime, Reply, TooLarge, exchange, pool_manager, retry_after

LIST_BYTES_MAX = 256 * MIB
KEPT_BYTES_MAX = 64 * MIB
PAGES_MAX = 1000
REDIRECTS_MAX = 5
DEPTH_MAX = 64
# A rate limit is waited out for at least the first, and believed for at most the second.
LIMIT_SECONDS_MIN, LIMIT_SECONDS_MAX = 1.0, 3600.0
# What a server has refused is not read again for the first. Each further refusal doubles that, up to the second.
REFUSED_SECONDS_MIN, REFUSED_SECONDS_MAX = 10.0, 900.0

_PORTS = {"http": 80, "https": 443}
_REDIRECTS = (301, 302, 303, 307, 308)
_LINK = re.compile(r"<([^<>]*)>([^<]*)")
_RELATION = re.compile(r';\s*rel\s*=\s*(?:"([^"]*)"|([^\s;,]+))', re.IGNORECASE)
_SHOWN_MAX = 200
_PAGE_SIZE = re.compile(r"\b(?:per_page|limit)=([0-9]{1,9})")
_PAGE_NUMBER = re.compile(r"(?<=\bpage=)[0-9]{1,9}")
_PLAIN_HEADERS = {"Accept-Encoding": "gzip", "User-Agent": "wipgate"}


class HttpError(WipgateError):
    """A server gave no usable answer. `status` is that of its reply, if one came."""

    def __init__(self, code: str, message: str, status: int | None = None) -> None:
        super().__init__(code, message)
        self.status = status


class Page(NamedTuple):
    """`tag` is its ETag, or empty."""

    rows: list[Any]
    tag: str
    is_last: bool


class _Refused(NamedTuple):
    error: HttpError
    seconds: float
    until: float


class _Kept:
    """Replies by what was asked. The one unused longest goes first."""

    def __init__(self) -> None:
        self._replies: dict[Url, Reply] = {}
        self._size, self._lock = 0, RLock()

    def take(self, url: Url) -> Reply | None:
        with self._lock:
            if reply := self._replies.pop(url, None):
                self._size -= _size(reply)
        return reply

    def put(self, url: Url, reply: Reply) -> None:
        with self._lock:
            self.take(url)
            self._replies[url] = reply
            self._size += _size(reply)
            while self._size > KEPT_BYTES_MAX:
                self.take(next(iter(self._replies)))


class Http:
    """A `path` starts with `/` and is quoted already. A `deadline` is a reading of `time.monotonic()`.

    `rate_limit` gives the seconds for which a reply says that nothing more may be sent, or None. It is
    also told how many such replies came just before.

    A read with `remember` keeps a reply that has an ETag, and next time asks only whether that still holds.
    """

    def __init__(
        self,
        base: str,
        *,
        token: str | None = None,
        name: str = "The forge",
        scheme: str = "token",
        headers: Mapping[str, str] | None = None,
        rate_limit: Callable[[Reply, int], float | None] | None = None,
    ) -> None:
        self._server = base_url(base, name)
        self.base = self._server.url
        self._name = name
        self._token = token
        self._headers = {"Accept": "application/json", **_PLAIN_HEADERS}
        self._headers |= headers or {}
        if token is not None:
            self._headers["Authorization"] = f"{scheme} {checked_token(token, 'The token')}"
        self._pools = pool_manager(self._server)
        self._rate_limit = rate_limit
        # By the monotonic clock, and for people.
        self._limit_ends: tuple[float, datetime] | None = None
        self._limits_in_a_row = 0
        # By what was asked. Under None, the token itself was refused.
        self._refused: dict[tuple[str, str | None] | None, _Refused] = {}
        self._kept = _Kept()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        # `clear` alone leaves the sockets to the garbage collector.
        self._pools.connection_from_url(self.base).close()
        self._pools.clear()

    def get(self, path: str, *, deadline: float, remember: bool = False) -> Any:
        return self._json(self._read(self._url(path), deadline, remember)[1])

    def download(self, path: str, *, deadline: float, last: int) -> bytes:
        """The last bytes of a file. A 302 may lead to another host, and is followed once, with no token."""
        url, reply = self._request("GET", self._url(path), deadline, accept=(200, 302), last=last)
        if reply.status == 302:
            url = self._resolve(url, reply.headers.get("Location", ""), reply)
            if url.scheme not in ("https", self._server.scheme) or not url.host:
                raise self._error("http_redirect", "keeps the file at an address that is not https", reply)
            asked = {"method": "GET", "url": url.url, "headers": _PLAIN_HEADERS}
            try:
                with pool_manager(url) as pools, pools.connection_from_url(url.url):
                    reply = exchange(pools, deadline=deadline, retry=True, accept=(200,), last=last, **asked)
            except (OutOfTime, exceptions.HTTPError, OSError):
                # The cause may name the address, which is signed.
                raise self._error("http_unreachable", "keeps the file on a host that gave no answer") from None
            if reply.status != 200:
                raise self._error("http_status", f"keeps the file on a host that answered {reply.status}", reply)
        return reply.body

    def first_page(self, path: str, *, deadline: float, unless: str | None) -> Page | None:
        """None if its ETag is still `unless`."""
        accept, headers = _unless(unless)
        _, reply = self._request("GET", self._url(path), deadline, accept=accept, headers=headers)
        if reply.status == 304:
            return None
        is_last = _next_link(reply.headers.get("Link", "")) is None
        return Page(self._rows(reply), _tag(reply), is_last)

    def pages(
        self, path: str, *, deadline: float, key: str | None = None, remember: bool = False, counted: bool = False
    ) -> Iterator[Any]:
        """The rows of a list, which each page may have under `key`. A list that cannot be read to its end raises.

        A `counted` list may have no links, but only its length in a header. Its path names the first page.
        """
        url, seen, size, count = self._url(path), set[Url](), 0, 0
        for _ in range(PAGES_MAX):
            seen.add(asked := url)
            url, reply = self._read(url, deadline, remember)
            if (size := size + len(reply.body)) > LIST_BYTES_MAX:
                raise self._error("http_too_large", f"sent a list of more than {LIST_BYTES_MAX / MIB:g} MiB", reply)
            rows, link = self._rows(reply, key), _next_link(reply.headers.get("Link", ""))
            count, total = count + len(rows), reply.headers.get("X-Total-Count", "")
            # A full page keeps its ETag, and so its old links, when a further one begins.
            may_be_stale = remember and _tag(reply) and str(len(rows)) in _PAGE_SIZE.findall(url.query or "")
            if link is None and (may_be_stale or (counted and rows and total.isdecimal() and count < float(total))):
                link = _page_after(asked.query or "")
            yield from rows
            if link is None:
                return
            # A server may know itself by another name than we do.
            following = self._resolve(url, link, reply)
            url = following if self._is_ours(following) else url._replace(query=following.query)
            if url in seen:
                raise self._error("http_bad_reply", "sent pages that go round in a loop", reply)
        raise self._error("http_too_large", f"sent a list of more than {PAGES_MAX:,} pages")

    def post(
        self,
        path: str,
        body: object,
        *,
        deadline: float,
        accept: Collection[int] = (201,),
        retry: bool = True,
        method: str = "POST",
    ) -> tuple[int, Any]:
        """The status, and the reply's JSON or None if it is empty. Retry only what may happen twice."""
        sent = json.dumps(body, allow_nan=False).encode()
        _, reply = self._request(method, self._url(path), deadline, sent, accept, retry)
        return reply.status, self._json(reply) if reply.body else None

    def _url(self, path: str) -> Url:
        if not path.startswith("/"):
            raise ValueError(f"A path starts with /, unlike {path!r}.")
        return parse_url(self.base + path)

    def _read(self, url: Url, deadline: float, remember: bool) -> tuple[Url, Reply]:
        kept = self._kept.take(url) if remember else None
        accept, headers = _unless(kept and _tag(kept))
        found_at, reply = self._request("GET", url, deadline, accept=accept, headers=headers)
        reply = kept if kept and reply.status == 304 else reply
        if remember and _tag(reply):
            self._kept.put(url, reply)
        return found_at, reply

    def _request(
        self,
        method: str,
        url: Url,
        deadline: float,
        body: bytes | None = None,
        accept: Collection[int] = (200,),
        retry: bool = True,
        headers: Mapping[str, str] | None = None,
        last: int | None = None,
    ) -> tuple[Url, Reply]:
        """The accepted reply, and where it came from."""
        headers = {**self._headers, **(headers or {}), **({} if body is None else {"Content-Type": "application/json"})}
        # The transport would try a 429 again before the limit has ended.
        final = (*accept, 429) if self._rate_limit else accept
        send = partial(exchange, self._pools, deadline=deadline, retry=retry, accept=final, last=last)
        asked = (method, url.path)
        for known in filter(None, map(self._refused.get, (None, asked))):
            # A read will be repeated anyway. A write, such as a run's last status, would be lost.
            if method == "GET" and time.monotonic() < known.until:
                raise HttpError(known.error.code, str(known.error), known.error.status)
        for _ in range(REDIRECTS_MAX + 1):
            try:
                reply = self._within_limit(
                    partial(send, method=method, url=url.url, headers=headers, body=body), deadline
                )
            except (OutOfTime, TooLarge, exceptions.HTTPError, OSError) as fault:
                raise self._failure(fault) from None
            if reply.status in accept:
                self._refused.pop(None, None)
                self._refused.pop(asked, None)
                return url, reply
            if reply.status not in _REDIRECTS:
                error = self._refusal(method, url, reply)
                if reply.status in (401, 403):
                    self._back_off(None if reply.status == 401 and self._token else asked, error)
                raise error
            url = self._redirected(method, url, reply)
        raise self._error("http_redirect", f"redirected more than {REDIRECTS_MAX} times", reply)

    def _back_off(self, asked: tuple[str, str | None] | None, error: HttpError) -> None:
        last = self._refused.get(asked)
        seconds = min(2 * last.seconds, REFUSED_SECONDS_MAX) if last else REFUSED_SECONDS_MIN
        self._refused[asked] = _Refused(error, seconds, time.monotonic() + seconds)

    def _within_limit(self, send: Callable[[], Reply], deadline: float) -> Reply:
        """A limit is remembered, so that later calls send nothing either. To go on asking risks a ban."""
        for _ in range(RETRIES + 1):
            if self._limit_ends and (wait := self._limit_ends[0] - time.monotonic()) > 0:
                if self._limit_ends[0] >= deadline:
                    break
                time.sleep(wait)
            reply = send()
            if (seconds := self._rate_limit and self._rate_limit(reply, self._limits_in_a_row)) is None:
                self._limits_in_a_row = 0
                return reply
            self._limits_in_a_row += 1
            seconds = min(max(seconds, LIMIT_SECONDS_MIN), LIMIT_SECONDS_MAX)
            self._limit_ends = time.monotonic() + seconds, datetime.now(UTC) + timedelta(seconds=seconds)
        assert self._limit_ends is not None
        advice = "" if self._token else "; a token raises it"
        cause = f"refuses requests until its rate limit ends at {self._limit_ends[1]:%Y-%m-%dT%H:%M:%SZ}{advice}"
        raise self._error("http_rate_limited", cause)

    def _redirected(self, method: str, url: Url, reply: Reply) -> Url:
        if not (location := reply.headers.get("Location")):
            raise self._error("http_redirect", "redirected without saying where", reply)
        # 303 says that the request was taken, and that a GET would tell more.
        if reply.status == 303 and method != "GET":
            raise self._error("http_redirect", f"answered a {method} with 303, which asks for a GET", reply)
        target = self._resolve(url, location, reply)
        if not self._is_ours(target):
            origin = self._shown(Url(target.scheme, None, target.host, target.port).url)
            raise self._error("http_redirect", f"redirected to another origin, {origin}, which is not followed", reply)
        return target

    def _resolve(self, url: Url, reference: str, reply: Reply) -> Url:
        with suppress(ValueError):
            return parse_url(urljoin(url.url, reference))._replace(auth=None, fragment=None)
        raise self._error("http_bad_reply", "pointed to something that is no URL", reply)

    def _is_ours(self, url: Url) -> bool:
        return _origin(url) == _origin(self._server)

    def _rows(self, reply: Reply, key: str | None = None) -> list[Any]:
        rows = self._json(reply)
        if key and isinstance(rows, dict) and key in rows:
            # Gitea gives null for none.
            rows = [] if rows[key] is None else rows[key]
        if not isinstance(rows, list):
            raise self._error("http_bad_reply", "sent JSON that is not a list", reply)
        return rows

    def _json(self, reply: Reply) -> Any:
        try:
            return _parsed(reply.body)
        except RecursionError:
            problem = f"JSON that is nested more than {DEPTH_MAX} deep"
        except ValueError:
            is_page = reply.body.lstrip().startswith(b"<")
            problem = "HTML, not JSON; check the URL" if is_page else "a reply that is not JSON"
        raise self._error("http_bad_reply", f"sent {problem}", reply)

    def _refusal(self, method: str, url: Url, reply: Reply) -> HttpError:
        cause = f"answered {reply.status} to {method} {self._shown(url.path or '/')}"
        with suppress(ValueError, RecursionError):
            if said := ": ".join(_words(_parsed(reply.body))):
                cause += f" ({self._shown(said)})"
        if wait := retry_after(reply.headers.get("Retry-After", "")):
            cause += f", and asks for a wait of {wait:.0f} s"
        if reply.status == 401:
            cause += "; check the token" if self._token else "; it wants a token"
        return self._error("http_status", cause, reply)

    def _failure(self, fault: BaseException) -> HttpError:
        if isinstance(fault, OutOfTime):
            return self._error("http_deadline", "did not answer in time")
        if isinstance(fault, TooLarge):
            return self._error("http_too_large", f"sent a reply of more than {REPLY_BYTES_MAX / MIB:g} MiB")
        if isinstance(fault, exceptions.DecodeError):
            return self._error("http_bad_reply", "sent a reply that cannot be decompressed")
        # urllib3 wraps the cause in layers that name its own objects.
        while isinstance(fault, exceptions.HTTPError) and (
            inner := next((each for each in (*fault.args, fault.__cause__) if isinstance(each, Exception)), None)
        ):
            fault = inner
        cause = self._shown(getattr(fault, "strerror", None) or str(fault) or type(fault).__name__)
        way = " through the proxy" if isinstance(self._pools, ProxyManager) else ""
        return self._error("http_unreachable", f"cannot be reached{way}: {cause}")

    def _shown(self, text: str) -> str:
        """A server's words, fit for one line of a terminal. It may have echoed the token."""
        if self._token:
            text = text.replace(self._token, "[token]")
        cut = "".join(each if each.isprintable() else " " for each in text[:_SHOWN_MAX]).strip().rstrip(".")
        return cut if len(text) <= _SHOWN_MAX else f"{cut}…"

    def _error(self, code: str, cause: str, reply: Reply | None = None) -> HttpError:
        return HttpError(code, f"{self._name} at {self.base} {cause}.", reply.status if reply else None)


def base_url(base: str, name: str) -> Url:
    """The refusal does not repeat the URL, which may hold a secret."""
    url = Url()
    with suppress(ValueError):
        url = parse_url(base.strip())
    if url.auth is not None or "@" in base:
        problem = "must hold no user name or password; give a token instead"
    elif url.scheme not in _PORTS or not url.host or url.port == 0 or re.search(r"[\s\x00-\x1f\\]", base.strip()):
        problem = "must look like https://host, with a port and a path if it needs them"
    elif url.query is not None or url.fragment is not None:
        problem = "must have no query (?) or fragment (#)"
    else:
        port = None if url.port == _PORTS[url.scheme] else url.port
        return url._replace(port=port, path=(url.path or "").rstrip("/") or None)
    raise InputError("invalid_url", f"{name}'s URL {problem}.")


def _words(refusal: object) -> Iterator[str]:
    """GitHub's message may be no more than "Validation Failed", with the cause among its `errors`."""
    match refusal:
        case {"message": str(said)} if said.strip():
            yield said
        case {"field": str(field), "code": str(code)}:
            yield f"{field} {code}"
    match refusal:
        case {"errors": list(errors)}:
            for each in errors:
                yield from [each] if isinstance(each, str) else _words(each)


def _tag(reply: Reply) -> str:
    tag = reply.headers.get("ETag", "")
    return tag if tag.isascii() and tag.isprintable() else ""


def _page_after(query: str) -> str:
    following, is_named = _PAGE_NUMBER.subn(lambda page: str(int(page[0]) + 1), query)
    return f"?{following}" if is_named else f"?{query}&page=2"


def _unless(tag: str | None) -> tuple[tuple[int, ...], dict[str, str]]:
    """The statuses to accept, and the headers to send."""
    return ((200, 304), {"If-None-Match": tag}) if tag else ((200,), {})


def _size(reply: Reply) -> int:
    return len(reply.body) + sum(map(len, reply.headers.values()))


def _origin(url: Url) -> tuple[object, ...]:
    return url.scheme, url.host, _PORTS.get(url.scheme or "") if url.port is None else url.port


def _next_link(header: str) -> str | None:
    for target, parameters in _LINK.findall(header):
        if (relation := _RELATION.search(parameters)) and "next" in (relation[1] or relation[2] or "").lower().split():
            return str(target)
    return None


def _parsed(body: bytes) -> Any:
    value = json.loads(body, parse_constant=_no_constant)
    if is_deeper(value, DEPTH_MAX):
        raise RecursionError
    return value


def _no_constant(name: str) -> NoReturn:
    raise ValueError(f"JSON has no {name}")
