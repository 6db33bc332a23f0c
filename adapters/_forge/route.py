"""The proxy and the certificate authorities that the environment names. They are chosen here for git too."""

import os
from contextlib import suppress
from ipaddress import ip_address, ip_network
from urllib.request import getproxies, proxy_bypass

from urllib3.util import Url, parse_url

from .._errors import InputError

_AUTHORITIES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
_GITS_OWN = ("GIT_SSL_CAINFO", "GIT_SSL_CAPATH", "GIT_SSL_CERT", "GIT_SSL_KEY")


def authorities_file() -> str | None:
    return next(filter(None, map(os.environ.get, _AUTHORITIES)), None)


def proxy_for(server: Url) -> Url | None:
    proxies = getproxies()
    address = proxies.get(str(server.scheme)) or proxies.get("all")
    if not address or proxy_bypass(str(server.netloc)) or _is_in_networks(str(server.host), proxies.get("no", "")):
        return None
    with suppress(ValueError):
        proxy = parse_url(address if "://" in address else f"http://{address}")
        if proxy.scheme in ("http", "https") and proxy.host:
            return proxy
    raise InputError(
        "invalid_proxy", f"The proxy in {server.scheme}_proxy or all_proxy must be an http:// or https:// URL."
    )


def git_variables(base: str) -> dict[str, str]:
    """What sends git the same way. Left alone, it heeds other variables, and reads `no_proxy` by other rules."""
    paths = {"GIT_SSL_CAINFO": authorities_file(), "GIT_SSL_CAPATH": os.environ.get("SSL_CERT_DIR")}
    paths |= {name: os.environ[name] for name in _GITS_OWN if name in os.environ}
    # git runs in another folder.
    variables = {name: os.path.abspath(path) for name, path in paths.items() if path}
    server = parse_url(base)
    if proxy := proxy_for(server):
        return variables | {f"{server.scheme}_proxy": proxy.url, "no_proxy": "", "NO_PROXY": ""}
    # With no proxy in the environment, one in the user's git configuration still holds.
    return variables | ({"no_proxy": "*", "NO_PROXY": "*"} if getproxies().keys() & {server.scheme, "all"} else {})


def _is_in_networks(host: str, no_proxy: str) -> bool:
    """urllib knows no entry such as 10.0.0.0/8."""
    for entry in no_proxy.split(","):
        with suppress(ValueError):
            if ip_address(host.strip("[]")) in ip_network(entry.strip(), strict=False):
                return True
    return False
