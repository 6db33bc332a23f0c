"""HTTP servers on 127.0.0.1 that misbehave on request, and record what they are asked.

`serve(first, second, ...)` starts one. It answers each request with the next behaviour, and repeats the last.
A behaviour is a function of the handler; `handler.asked` is the request.
"""

import json
import queue
import socket
import struct
import threading
from contextlib import ExitStack, suppress
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import urlsplit

import pytest


class Request(NamedTuple):
    method: str
    path: str
    headers: Message
    body: bytes
    # The client's port, which tells connections apart.
    connection: int

    @property
    def json(self):
        return json.loads(self.body)


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, behaviours, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_address[1]}"
        self.behaviours = list(behaviours)
        self.requests = []
        # Gets the client's port whenever a connection ends.
        self.ended = queue.SimpleQueue()
        self.stopping = threading.Event()
        self.lock = threading.Lock()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.stopping.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(OSError):
            super().handle()
        self.server.ended.put(self.client_address[1])

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.asked = Request(self.command, self.path, self.headers, body, self.client_address[1])
        with self.server.lock:
            self.server.requests.append(self.asked)
            left = self.server.behaviours
            behaviour = left.pop(0) if len(left) > 1 else left[0]
        behaviour(self)

    do_POST = do_PUT = do_PATCH = do_CONNECT = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def serve():
    with ExitStack() as stack:
        yield lambda *behaviours, tls=None: stack.enter_context(Server(behaviours, tls))


def answer(body=b"", status=200, **headers):
    """Bytes go as they are, anything else as JSON. In a header's name, _ stands for -."""
    data = body if isinstance(body, bytes) else json.dumps(body).encode()

    def behave(handler):
        handler.send_response(status)
        for name, value in ({"Content_Type": "application/json", "Content_Length": len(data)} | headers).items():
            handler.send_header(name.replace("_", "-"), str(value))
        handler.end_headers()
        handler.wfile.write(data)

    return behave


def redirect(location, status=307):
    return answer(status=status, Location=location)


def too_many(retry_after):
    return answer({"message": "slow down"}, 429, Retry_After=retry_after)


broken = answer({"message": "it broke"}, 500)
html = answer(b"\n<!DOCTYPE html><title>Sign in</title>", Content_Type="text/html")


def hang(handler):
    """Until the client leaves."""
    handler.close_connection = True
    handler.rfile.read()


def reset(handler):
    handler.close_connection = True
    handler.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    handler.connection.close()


def cut_short(handler):
    handler.close_connection = True
    handler.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\n[]")


def _without_end(start, piece, pause):
    def behave(handler):
        handler.close_connection = True
        handler.wfile.write(start)
        while not handler.server.stopping.wait(pause):
            handler.wfile.write(piece)

    return behave


trickle_headers = _without_end(b"HTTP/1.1 200 OK\r\nX-Slow: ", b"a", 0.02)
trickle_body = _without_end(b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n[", b" ", 0.02)
huge_body = _without_end(b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n[", b"0," * 2**16, 0)


def pages_for_ever(rows=()):
    def behave(handler):
        following = f"{urlsplit(handler.path).path}?page={len(handler.server.requests) + 1}"
        answer(list(rows), Link=f'<{following}>; rel="next"')(handler)

    return behave
