"""Where alerts arrive: a web hook and a mail server on 127.0.0.1."""

from email import message_from_bytes, policy

import pytest
from aiosmtpd.controller import Controller

from .postgres import free_port
from .servers import answer

SECRET = "s3cr3t-hook-path"


class Hook:
    """`taken` has the messages that it has accepted. A `fault` answers in its place."""

    def __init__(self, serve):
        self.taken, self.fault, self.server = [], None, serve(self._behave)
        self.address = f"{self.server.url.replace('http', 'json')}/{SECRET}"

    def _behave(self, handler):
        if fault := self.fault:
            return fault(handler)
        self.taken.append(handler.asked.json)
        return answer({})(handler)

    @property
    def bodies(self):
        return [each["message"] for each in self.taken]


class Mailbox:
    """It refuses connections until it is started."""

    def __init__(self):
        self.taken, self._port, self._server = [], free_port(), None
        self.address = f"mailto://127.0.0.1:{self._port}?from=factory@example.invalid&to=owner@example.invalid"

    async def handle_DATA(self, _server, _session, envelope):
        self.taken.append(message_from_bytes(envelope.content, policy=policy.default))
        return "250 OK"

    def start(self):
        self._server = Controller(self, "127.0.0.1", self._port, server_hostname="localhost", ready_timeout=30)
        self._server.start()

    def stop(self):
        if self._server:
            self._server.stop()

    @property
    def bodies(self):
        return [each.get_body(("plain", "html")).get_content() for each in self.taken]


@pytest.fixture
def hook(serve):
    return Hook(serve)


@pytest.fixture
def mailbox():
    yield (mailbox := Mailbox())
    mailbox.stop()
