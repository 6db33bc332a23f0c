"""One setting sends the API's requests and git's the same way."""

import os
import ssl

import pytest
import trustme

from support.mirroring import Forge, Job, outcomes


@pytest.fixture(autouse=True)
def _no_settings(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith(("_proxy", "_ca_bundle")) or "SSL_" in name:
            monkeypatch.delenv(name)


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"])
def test_a_private_authority_serves_both(cli, serve, tmp_path, monkeypatch, variable):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    forge = Forge(lambda behaviour: serve(behaviour, tls=tls), tmp_path / "forge.git")
    forge.push("a")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(variable, "ca.pem")
    assert outcomes(Job(cli, tmp_path / "job", forge.url).fire()) == [("a", "applied")]


@pytest.mark.parametrize(
    ("variable", "exempt", "proxied"),
    [
        ("HTTP_PROXY", "", True),
        ("http_proxy", "127.0.0.1:1,10.0.0.0/8", True),
        ("http_proxy", "{address}", False),
        ("http_proxy", "other, 127.0.0.0/8", False),
    ],
)
def test_both_take_the_proxy_or_neither(job, forge, serve, monkeypatch, variable, exempt, proxied):
    def relay(handler):
        handler.path = handler.path.removeprefix(forge.url)
        forge._answer(handler)

    forge.push("a")
    proxy = serve(relay)
    monkeypatch.setenv(variable, proxy.url)
    monkeypatch.setenv("no_proxy", exempt.format(address=forge.url.removeprefix("http://")))
    assert outcomes(job.fire()) == [("a", "applied")]
    assert (bool(proxy.requests), bool(forge.requests)) == (proxied, not proxied)
