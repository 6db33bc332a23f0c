"""Who may act, and read an agent's output: whoever sends the key, and not from another origin's page.

The key goes in a header of its own. A browser sends a cookie to every port of its host, so also to a server that an
agent has started there, and sends it unasked, which is what a forged request needs. `Authorization` is a proxy's.
"""

from secrets import compare_digest, token_urlsafe

from flask import Request


def new_key() -> str:
    return token_urlsafe(32)


def link_with(url: str, key: str) -> str:
    """A fragment is never sent, so no proxy can log it."""
    return f"{url}#key={key}"


def has_key(request: Request, key: str) -> bool:
    return compare_digest(request.headers.get("Wipgate-Key", "").encode(), key.encode())


def is_foreign(request: Request) -> bool:
    """A program sends neither header. A browser sends the first only to localhost or over TLS."""
    if site := request.headers.get("Sec-Fetch-Site"):
        return site not in ("same-origin", "none")
    return request.origin is not None and request.origin.partition("://")[2] != request.headers.get("Host")
