"""Where a repository is, and how git signs in there."""

import os
import re
from collections.abc import Mapping

from attrs import field, frozen

from wipgate.policy._secrets import secrets_in

from .._errors import WipgateError

_SIGNING_IN = ("GIT_SSH", "GIT_ASKPASS", "GIT_SSL_", "GIT_PROXY_", "GIT_HTTP_")
_USER_INFO = re.compile(r"(?<=^https://)[^/]*@|(?<=^http://)[^/]*@")


class RemoteAway(WipgateError):
    """Time may mend it."""


class RemoteRefused(WipgateError):
    """A plain "no", in the forge's words."""


class LockedOut(RemoteRefused):
    """A "no" to this host, whatever the task."""


@frozen
class Remote:
    """Only a git of the bare copy gets `settings` and `variables`. `secrets` are the token, in each of its forms."""

    url: str = field(repr=False)
    settings: Mapping[str, str] = field(factory=dict, repr=False)
    variables: Mapping[str, str] = field(factory=dict, repr=False)
    secrets: tuple[str, ...] = field(default=(), repr=False)

    @property
    def address(self) -> str:
        """The URL with no password or token in it."""
        return _USER_INFO.sub("", self.url)

    @property
    def hidden(self) -> tuple[str, ...]:
        return tuple(filter(None, [*self.secrets, *_USER_INFO.findall(self.url)]))

    def all_secrets(self) -> frozenset[str]:
        """What no text that goes there may show."""
        return secrets_in(os.environ).union(self.hidden)

    def all_settings(self) -> dict[str, str]:
        count = os.environ.get("GIT_CONFIG_COUNT", "")
        numbers = range(int(count) if count.isdecimal() else 0)
        users = {os.getenv(f"GIT_CONFIG_KEY_{n}", ""): os.getenv(f"GIT_CONFIG_VALUE_{n}", "") for n in numbers}
        return {"http.lowSpeedLimit": "1", "http.lowSpeedTime": "300", **users, **self.settings}

    def all_variables(self) -> dict[str, str]:
        # With a token of its own, wipgate asks none of the user's programs for another.
        users = {name: value for name, value in os.environ.items() if name.startswith(_SIGNING_IN)}
        protocols = os.environ.get("GIT_ALLOW_PROTOCOL", "file:git:http:https:ssh")
        return {**({} if self.secrets else users), "GIT_ALLOW_PROTOCOL": protocols, **self.variables}
