"""urllib3, held to a deadline and a size limit. The pooling, the proxies and the retries are its own.

A socket's timeout bounds neither a name lookup nor a reply that trickles. So each exchange has a thread of its own,
and a caller whose time is up shuts its socket and walks away.
"""

import os
import re
import socket
import sys
import time
from collections.abc import Collection
from concurrent.futures import Future
from contextlib import suppress
from contextvars import ContextVar
from typing import Any, NamedTuple, Self
from urllib.parse import unquote

import urllib3
from attrs import define
from urllib3.connection import HTTPConnection, HTTPSConnection
from urllib3.exceptions import InvalidHeader, MaxRetryError
from urllib3.util import Url

from .._files.text import MIB
from .._system.background import in_background
from .route import authorities_file, proxy_for

REPLY_BYTES_MAX = 16 * MIB
RETRIES = 3
# The pauses before the retries are 0, 2 and 4 times this, unless the server names one.
BACKOFF_SECONDS = 0.25

_PASSING_STATUSES = frozenset({429, *range(500, 600)})
# No deadline is too far, but a socket refuses a timeout that is.
_WAIT_SECONDS_MAX = 1_000_000


class OutOfTime(Exception):
    pass


class TooLarge(Exception):
    pass


class Reply(NamedTuple):
    status: int
    headers: urllib3.HTTPHeaderDict
    body: bytes


def pool_manager(server: Url) -> urllib3.PoolManager:
    """Connections to a server, with the proxy and the certificate authorities that the environment names."""
    settings: dict[str, Any] = {"maxsize": 8}
    # OpenSSL reads SSL_CERT_FILE and SSL_CERT_DIR by itself.
    if not os.environ.get("SSL_CERT_FILE"):
        settings["ca_certs"] = authorities_file()
    if proxy := proxy_for(server):
        login = urllib3.make_headers(proxy_basic_auth=proxy.auth and unquote(proxy.auth, "latin-1"))
        settings |= {"proxy_url": proxy._replace(auth=None).url, "proxy_headers": login}
    pools = urllib3.ProxyManager(**settings) if proxy else urllib3.PoolManager(**settings)
    pools.pool_classes_by_scheme = {"http": _PlainPool, "https": _SecurePool}
    return pools


def exchange(
    pools: urllib3.PoolManager,
    *,
    deadline: float,
    retry: bool,
    accept: Collection[int],
    last: int | None = None,
    **request: Any,
) -> Reply:
    """The last reply to a request, whatever its status. Redirects are left to the caller.

    With `last`, a body may have any size, and so many bytes of its end are kept.
    """
    if (seconds := min(deadline - time.monotonic(), _WAIT_SECONDS_MAX)) <= 0:
        raise OutOfTime
    # Later than the deadline, so that it only ends what was abandoned while connecting.
    request["timeout"] = seconds + 1
    request["retries"] = _Retry(
        total=RETRIES if retry else 0,
        allowed_methods=None,
        status_forcelist=_PASSING_STATUSES.difference(accept),
        backoff_factor=BACKOFF_SECONDS,
        raise_on_status=False,
        retry_after_max=sys.maxsize,
    )
    reply, current = Future[Reply](), _Exchange(time.monotonic() + seconds, last)

    def talk() -> None:
        _EXCHANGE.set(current)
        try:
            response = pools.urlopen(**request, redirect=False, preload_content=False, release_conn=True)
            reply.set_result(Reply(response.status, response.headers, current.body))
        except BaseException as error:
            reply.set_exception(error)

    try:
        in_background(talk, "wipgate-http").join(seconds)
        if not reply.done():
            raise OutOfTime
    finally:
        current.end()
    return reply.result()


def retry_after(header: str) -> float:
    """The seconds that a Retry-After header asks for; 0 if it cannot be read."""
    # urllib3 reads no fraction, which some rate limiters send.
    if re.fullmatch(r"\s*[0-9]+\.[0-9]+\s*", header):
        return float(header)
    with suppress(InvalidHeader, OverflowError, ValueError):
        return urllib3.Retry(retry_after_max=sys.maxsize).parse_retry_after(header)
    return 0


@define
class _Exchange:
    """What the caller's thread shares with the one that talks."""

    deadline: float
    last: int | None
    in_use: socket.socket | None = None
    body: bytes = b""

    def use(self, connected: Any) -> None:
        # TLS within a proxy's TLS wraps the socket once more.
        self.in_use = getattr(connected, "socket", connected)
        if time.monotonic() >= self.deadline:
            raise OutOfTime

    def end(self) -> None:
        self.deadline = time.monotonic()
        if in_use := self.in_use:
            with suppress(OSError):
                # The method of a TLS socket would drop its state under the thread that uses it.
                socket.socket.shutdown(in_use, socket.SHUT_RDWR)


_EXCHANGE: ContextVar[_Exchange] = ContextVar("exchange")


class _Retry(urllib3.Retry):
    """Gives up at once on an untrusted certificate, or if the pause would pass the deadline."""

    # A Retry-After header sets the pause, and is no reason for a retry.
    RETRY_AFTER_STATUS_CODES = frozenset()

    def parse_retry_after(self, header: str) -> float:
        return retry_after(header)

    def increment(self, method: Any = None, url: Any = None, *arguments: Any, **attempt: Any) -> Self:
        following = super().increment(method, url, *arguments, **attempt)
        response, error = attempt.get("response"), attempt.get("error")
        pause = (response and self.get_retry_after(response)) or following.get_backoff_time()
        if time.monotonic() + pause >= _EXCHANGE.get().deadline or "CERTIFICATE_VERIFY_FAILED" in str(error):
            raise MaxRetryError(attempt["_pool"], url, error) from error
        return following


class _Plain(HTTPConnection):
    def connect(self) -> None:
        super().connect()
        _EXCHANGE.get().use(self.sock)

    def request(self, *arguments: Any, **settings: Any) -> None:
        _EXCHANGE.get().use(self.sock)
        super().request(*arguments, **settings)

    def getresponse(self) -> urllib3.HTTPResponse:  # type: ignore[override]
        """The body is read here, so that one that breaks off is retried, and the limit holds for every attempt."""
        current, response = _EXCHANGE.get(), super().getresponse()
        with response:
            current.body = _read(response, current.last)
        current.in_use = None
        return response


class _Secure(_Plain, HTTPSConnection):
    pass


class _PlainPool(urllib3.HTTPConnectionPool):
    ConnectionCls = _Plain


class _SecurePool(urllib3.HTTPSConnectionPool):
    ConnectionCls = _Secure


def _read(response: urllib3.HTTPResponse, last: int | None) -> bytes:
    body = bytearray()
    for chunk in response.stream():
        body += chunk
        if last:
            del body[:-last]
        elif len(body) > REPLY_BYTES_MAX:
            raise TooLarge
    return bytes(body)
