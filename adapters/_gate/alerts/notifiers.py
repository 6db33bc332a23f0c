"""The addresses, and Apprise. No message of ours repeats an address, or anything that Apprise says of one."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from wipgate.policy._secrets import NOTIFY_VARIABLE, addresses_in

from ..._errors import InputError
from ..._extras import require_extra
from ..._files.paths import File
from ..._files.text import MIB, read_text

ADDRESSES_MAX = 20
SEND_SECONDS = 30
KEY_ROUNDS = 100_000


class Notifier:
    """`name` is fit to be shown, and `key` to be stored."""

    def __init__(self, address: str, number: int, source: str) -> None:
        from apprise import Apprise, OverflowMode

        if (service := Apprise.instantiate(address)) is None:
            raise InputError(
                "invalid_notify",
                f"Apprise does not accept address {number} of {source}: its service is unknown or lacks a package, "
                "or a part is missing. Write it as https://github.com/caronc/apprise shows, with %20 for a space.",
            )
        # Else a service would refuse a long alert for ever.
        if service.overflow_mode == OverflowMode.UPSTREAM:
            service.overflow_mode = OverflowMode.SPLIT
        self.address, self.key, self.name = address, _key(address), f"address {number} ({service.service_name})"
        self.letters_max: int = service.body_maxlen
        self._apprise = Apprise(service)

    def send(self, title: str, body: str) -> str | None:
        """Gives the problem, if it has not arrived."""
        from apprise import AppriseResultStatus, NotifyFormat, NotifyType

        result = self._apprise.notify(
            body, title, NotifyType.WARNING, NotifyFormat.TEXT, interpret_escapes=False, timeout=SEND_SECONDS
        )
        if result.status is AppriseResultStatus.TIMEOUT:
            return f"It did not answer within {SEND_SECONDS} seconds."
        return None if result else "It could not be reached, or it refused the message."


def notifiers_of(given: str | Sequence[str] | None, file: File | None) -> list[Notifier]:
    """Those that are given, else those of the file, else those of the variable. There may be none."""
    if given is not None:
        source, text = "notify", given if isinstance(given, str) else "\n".join(given)
    elif file is not None:
        if "://" in (source := os.fspath(file)):
            raise InputError("invalid_notify", f"Give a file's name there. An address goes in {NOTIFY_VARIABLE}.")
        if not addresses_in(text := read_text(Path(os.path.expanduser(source)), MIB)):
            raise InputError("invalid_notify", f"{source}: has no address.")
    else:
        source, text = NOTIFY_VARIABLE, os.environ.get(NOTIFY_VARIABLE, "")
    if len(addresses := addresses_in(text)) > ADDRESSES_MAX:
        raise InputError("invalid_notify", f"There are more than {ADDRESSES_MAX} addresses in {source}.")
    if addresses:
        require_extra("alerts")
    return [Notifier(address, number, source) for number, address in enumerate(addresses, 1)]


@contextmanager
def keeping_secret(notifiers: Sequence[Notifier]) -> Iterator[None]:
    """Those of a file are put in the variable too. No command gets that, and what it has is masked in every output."""
    before = os.environ.get(NOTIFY_VARIABLE)
    os.environ[NOTIFY_VARIABLE] = "\n".join([before or "", *(each.address for each in notifiers)])
    try:
        yield
    finally:
        del os.environ[NOTIFY_VARIABLE]
        os.environ.update({} if before is None else {NOTIFY_VARIABLE: before})


@cache
def _key(address: str) -> str:
    """Slow and short, since an address may be no more than a word that could be guessed."""
    return hashlib.pbkdf2_hmac("sha256", address.encode(errors="replace"), b"wipgate", KEY_ROUNDS, 5).hex()
