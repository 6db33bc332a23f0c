"""Listening, and the host names that are answered. Were any name answered, another site could read the status."""

import logging
import re
import socket
from collections.abc import Iterable
from ipaddress import ip_address
from wsgiref.types import WSGIApplication

from waitress.server import create_server

from wipgate.policy._refusal import shown

from .._errors import InputError, WipgateError

# The longest feedback, with every byte escaped, and its task's name.
BODY_BYTES_MAX = 256 * 1024

LOOPBACK_NAMES = ("localhost", "127.0.0.1", "[::1]")
_HOST = re.compile(r"([a-z0-9_.-]+?|\[[0-9a-f:.]+\])\.?(?::[0-9]*)?")


def listen(host: str, port: int) -> socket.socket:
    # A URL, such as the one that is printed, has an IPv6 address in brackets.
    bare = host[1:-1] if host.startswith("[") and host.endswith("]") else host
    try:
        found = socket.getaddrinfo(bare, port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError) as error:
        raise InputError("invalid_host", f"--host {shown(host)} is neither an address nor a known name.") from error
    family, *_, address = min(found, key=lambda each: each[0] != socket.AF_INET)
    try:
        return socket.create_server(address, family=family)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        message = f"Cannot listen on {host}, port {port}: {cause}. Choose another with --host or --port."
        raise WipgateError("cannot_listen", message) from error


def run(app: WSGIApplication, listener: socket.socket) -> None:
    """Until Ctrl-C or a signal."""
    # It warns whenever a request waits for a thread, even for one that is still starting.
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    create_server(app, sockets=[listener], ident="wipgate", max_request_body_size=BODY_BYTES_MAX).run()


def host_name(header: str) -> str | None:
    """The name in a Host header, without its port, which a tunnel or a proxy may change."""
    found = _HOST.fullmatch(header.lower())
    return found[1] if found else None


def own_names(host: str, address: str, added: Iterable[str]) -> frozenset[str]:
    """`host` is what was asked for, and `address` what it stands for."""
    for name in (added := list(added)):
        if host_name(_bracketed(name)) is None:
            raise InputError("invalid_host", f"--allow-host takes a name such as ci.example.org, not {shown(name)}.")
    machine = [] if is_loopback(address) else [socket.gethostname()]
    names = (host_name(_bracketed(name)) for name in (*LOOPBACK_NAMES, host, address, *machine, *added))
    return frozenset(filter(None, names))


def is_loopback(address: str) -> bool:
    return ip_address(address).is_loopback


def url_of(address: str, port: int) -> str:
    return f"http://{'localhost' if ip_address(address).is_unspecified else _bracketed(address)}:{port}/"


def _bracketed(name: str) -> str:
    return f"[{name}]" if name.count(":") > 1 and not name.startswith("[") else name
