"""The names that the server answers to. Otherwise another site could point its name here and read the status."""

import re
import socket
from collections.abc import Iterable
from ipaddress import ip_address

from wipgate.policy._refusal import shown

from .._errors import InputError

LOOPBACK_NAMES = ("localhost", "127.0.0.1", "[::1]")
_HOST = re.compile(r"([a-z0-9_.-]+?|\[[0-9a-f:.]+\])\.?(?::[0-9]*)?")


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
