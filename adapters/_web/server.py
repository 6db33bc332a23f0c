import logging
import socket
from wsgiref.types import WSGIApplication

from waitress.server import create_server

from wipgate.policy._refusal import shown

from .._errors import InputError, WipgateError

BODY_BYTES_MAX = 65536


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
