"""The client against local servers that misbehave."""

import base64
import gzip
import math
import os
import pickle
import socket
import ssl
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor

import pytest
import trustme

from wipgate.adapters import InputError
from wipgate.adapters._forge import http, transport
from wipgate.adapters._forge.http import Http, HttpError
from wipgate.adapters._forge.token import read_token

from support import servers
from support.servers import answer, redirect

TOKEN = "s3cret-t0ken"
OK = answer({"ok": True})


@pytest.fixture(autouse=True)
def _short_pauses_and_no_proxy(monkeypatch):
    monkeypatch.setattr(transport, "BACKOFF_SECONDS", 0.001)
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name in ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
            monkeypatch.delenv(name)


def within(seconds=60):
    return time.monotonic() + seconds


def get(url, seconds=60):
    with Http(url, token=TOKEN) as client:
        return client.get("/x", deadline=within(seconds))


def rows(url):
    with Http(url, token=TOKEN) as client:
        return list(client.pages("/x", deadline=within()))


def post(url, **settings):
    with Http(url, token=TOKEN) as client:
        return client.post("/x", {"a": 1}, **{"deadline": within()} | settings)


def failure(call, url, *arguments, **settings):
    with pytest.raises(HttpError) as caught:
        call(url, *arguments, **settings)
    assert str(caught.value).startswith(f"The forge at {url} ")
    assert TOKEN not in "".join(traceback.format_exception(caught.value))
    return caught.value


def test_requests_carry_the_token_under_the_sub_path_on_one_connection(serve):
    server = serve(OK, answer(status=201))
    with Http(f"{server.url}/git/", token=TOKEN) as client:
        assert client.get("/a%2Fb?c=d", deadline=math.inf) == {"ok": True}
        assert client.post("/e", {"f": "é"}, deadline=within()) == (201, None)
    first, second = server.requests
    assert (first.path, first.headers["Authorization"]) == ("/git/a%2Fb?c=d", f"token {TOKEN}")
    assert (second.json, second.headers["Content-Type"]) == ({"f": "é"}, "application/json")
    assert first.connection == second.connection == server.ended.get(timeout=30)


def test_threads_that_share_a_client_each_get_their_own_answer(serve):
    server = serve(lambda handler: answer(handler.path)(handler))
    paths = [f"/{number}" for number in range(200)]
    with Http(server.url) as client, ThreadPoolExecutor(12) as threads:
        assert list(threads.map(lambda path: client.get(path, deadline=within()), paths)) == paths
    assert "Authorization" not in server.requests[0].headers


def test_the_base_is_normalised():
    assert Http(" HTTPS://Forge.Invalid:443/Git// ").base == "https://forge.invalid/Git"


@pytest.mark.parametrize(
    "base",
    ["", "a.invalid", "ftp://a.invalid", "http://", "http://a b", "http://[", "http://a.invalid:99999"]
    + [each.format(TOKEN) for each in ("http://me:{}@a.invalid", "http://a.invalid?t={}", "http://a.invalid/#{}")],
)
def test_a_bad_base_is_refused_and_not_repeated(base):
    with pytest.raises(InputError, match="The hub's URL must") as caught:
        Http(base, name="The hub")
    assert TOKEN not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize("fault", [servers.hang, servers.trickle_headers, servers.trickle_body])
def test_the_deadline_ends_a_slow_reply_and_its_connection(serve, fault):
    server = serve(OK, fault, OK)
    with Http(server.url) as client:
        client.get("/x", deadline=within())
        assert failure(lambda _: client.get("/x", deadline=within(0.3)), server.url).code == "http_deadline"
        assert server.ended.get(timeout=30) == server.requests[0].connection
        assert client.get("/x", deadline=within()) == {"ok": True}


def test_the_deadline_ends_a_handshake():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        assert failure(get, f"https://127.0.0.1:{silent.getsockname()[1]}", 0.2).code == "http_deadline"


def test_the_deadline_ends_a_name_lookup_and_nothing_is_sent_late(serve, monkeypatch):
    server, found, look_up = serve(OK), threading.Event(), socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda *arguments: found.wait() and look_up(*arguments))
    assert failure(post, server.url, deadline=within(0.5)).code == "http_deadline"
    found.set()
    server.ended.get(timeout=30)
    assert server.requests == []


def test_nothing_is_sent_after_the_deadline(serve):
    server = serve(OK)
    assert (failure(get, server.url, -1).code, server.requests) == ("http_deadline", [])


def test_a_refused_connection_names_its_cause():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        error = failure(get, f"http://127.0.0.1:{deaf.getsockname()[1]}")
    assert (error.code, error.status) == ("http_unreachable", None)
    assert str(error).endswith("cannot be reached: Connection refused.")


@pytest.mark.parametrize(
    ("fault", "code", "status"),
    [
        (servers.reset, "http_unreachable", None),
        (servers.cut_short, "http_unreachable", None),
        (servers.broken, "http_status", 500),
        (servers.too_many("soon"), "http_status", 429),
    ],
)
def test_passing_faults_are_retried_a_few_times(serve, fault, code, status):
    assert get(serve(fault, fault, OK).url) == {"ok": True}
    error = pickle.loads(pickle.dumps(failure(get, (server := serve(fault)).url)))
    assert (error.code, error.status, len(server.requests)) == (code, status, 4)
    failure(post, (server := serve(fault)).url, retry=False)
    assert len(server.requests) == 1


@pytest.mark.parametrize("wait", [7, 2.5])
def test_retry_after_is_honoured(serve, monkeypatch, wait):
    monkeypatch.setattr(time, "sleep", (slept := []).append)
    assert get(serve(servers.too_many(wait), OK).url) == {"ok": True}
    assert slept == [wait]


@pytest.mark.parametrize("wait", [3600, "9" * 400, "Fri, 01 Jan 2100 00:00:00 GMT"], ids=["seconds", "vast", "date"])
def test_a_retry_after_past_the_deadline_ends_the_call_at_once(serve, wait):
    error = failure(get, (server := serve(servers.too_many(wait), OK)).url)
    assert (error.status, len(server.requests)) == (429, 1)
    assert "asks for a wait" in str(error)


def test_an_accepted_status_is_not_retried_even_if_it_names_a_wait(serve):
    server = serve(servers.too_many(1), OK)
    assert (post(server.url, accept=(429,))[0], len(server.requests)) == (429, 1)


def test_the_size_limit_holds_for_a_reply_that_would_be_retried(serve):
    server = serve(answer(gzip.compress(b" " * 17 * 2**20, 1), 503, Content_Encoding="gzip"), OK)
    assert (failure(get, server.url).code, len(server.requests)) == ("http_too_large", 1)


def test_a_refusal_is_final_and_quotes_the_server_without_the_token(serve):
    server = serve(answer({"message": f"bad\x1b\ntoken {TOKEN}"}, 401))
    assert str(failure(get, server.url)).endswith("answered 401 to GET /x (bad  token [token]); check the token.")
    assert len(server.requests) == 1


def test_a_post_succeeds_only_on_an_accepted_status(serve):
    assert failure(post, serve(OK).url).status == 200
    assert post(serve(answer({"no": 1}, 409)).url, accept=(200, 409)) == (409, {"no": 1})


@pytest.mark.parametrize(
    ("fault", "code", "words"),
    [
        (servers.html, "http_bad_reply", "HTML"),
        (answer(b""), "http_bad_reply", "not JSON"),
        (answer(b"[NaN]"), "http_bad_reply", "not JSON"),
        (answer(b'"\xff"'), "http_bad_reply", "not JSON"),
        (answer(b"[" * 65 + b"]" * 65), "http_bad_reply", "nested"),
        (answer(b"[" * 200_000), "http_bad_reply", "nested"),
        (answer(b"[1, 2]", Content_Encoding="gzip"), "http_bad_reply", "decompressed"),
        (servers.huge_body, "http_too_large", "16 MiB"),
        (answer(gzip.compress(b" " * 17 * 2**20, 1), Content_Encoding="gzip"), "http_too_large", "16 MiB"),
        (answer(status=302), "http_redirect", "where"),
        (redirect("http://["), "http_bad_reply", "no URL"),
    ],
)
def test_an_unusable_reply_is_a_clear_error(serve, fault, code, words):
    error = failure(get, (server := serve(fault)).url)
    assert (error.code, words in str(error), len(server.requests)) == (code, True, 1)


@pytest.mark.parametrize("status", [301, 302, 307, 308])
def test_a_redirected_post_stays_a_post(serve, status):
    server = serve(redirect("/moved", status), answer(1, 201))
    assert post(server.url, retry=False) == (201, 1)
    assert [(each.method, each.path, each.json) for each in server.requests][1] == ("POST", "/moved", {"a": 1})


def test_redirects_are_bounded_and_stay_within_the_origin(serve):
    other = serve(OK)
    assert "another origin" in str(failure(get, serve(redirect(f"{other.url}/x?{TOKEN}")).url))
    assert other.requests == []
    assert "more than 5" in str(failure(get, serve(redirect("/x")).url))
    assert failure(post, serve(redirect("/y", 303), answer(status=201)).url).code == "http_redirect"


def test_pages_follow_links_but_take_only_the_query_from_another_origin(serve):
    other = serve(answer([0]))
    server = serve(
        answer([1], Link='</last>; rel="last", </y?page=2,b>; title="a"; rel=next'),
        answer([], Link=f'<{other.url}/z?page=3>; rel="next"'),
        answer(gzip.compress(b"[2, 3]"), Content_Encoding="gzip", Link='</x>; rel="prev"'),
    )
    assert rows(server.url) == [1, 2, 3]
    assert ([each.path for each in server.requests], other.requests) == (["/x", "/y?page=2,b", "/y?page=3"], [])


def test_a_list_without_an_end_is_refused(serve, monkeypatch):
    assert "loop" in str(failure(rows, serve(answer([1], Link='<?page=2>; rel="next"')).url))
    assert "not a list" in str(failure(rows, serve(OK).url))
    monkeypatch.setattr(http, "PAGES_MAX", 20)
    monkeypatch.setattr(http, "LIST_BYTES_MAX", 1000)
    for page, asked in (([], 20), (["a" * 400], 3)):
        server = serve(servers.pages_for_ever(page))
        assert (failure(rows, server.url).code, len(server.requests)) == ("http_too_large", asked)


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"])
def test_a_certificate_needs_a_trusted_authority(serve, tmp_path, monkeypatch, variable):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    server = serve(OK, servers.trickle_body, tls=tls)
    assert "certificate verify failed" in str(failure(get, server.url))
    monkeypatch.setenv(variable, str(tmp_path / "ca.pem"))
    assert get(server.url) == {"ok": True}
    assert failure(get, server.url, 0.3).code == "http_deadline"


def test_the_proxy_variables_hold(serve, monkeypatch):
    server, proxy = serve(answer("direct")), serve(answer("proxied"), answer(status=403))
    monkeypatch.setenv("ALL_PROXY", proxy.url.replace("//", "//me:p%40ss@"))
    assert get(server.url) == "proxied"
    assert "through the proxy" in str(failure(get, server.url.replace("http", "https")))
    plain, tunnel = proxy.requests[:2]
    assert (plain.path, tunnel.method, tunnel.headers["Authorization"]) == (f"{server.url}/x", "CONNECT", None)
    assert base64.b64decode(tunnel.headers["Proxy-Authorization"].split()[1]) == b"me:p@ss"
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    assert get(server.url) == "direct"


def test_a_proxy_of_another_kind_is_refused(serve, monkeypatch):
    monkeypatch.setenv("http_proxy", serve(OK).url.replace("http", "socks5"))
    with pytest.raises(InputError, match="http_proxy"):
        Http(serve(OK).url)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_token_file_comes_before_the_variable(tmp_path, monkeypatch, encoding):
    assert read_token(None) is None
    monkeypatch.setenv("WIPGATE_FORGE_TOKEN", "other\n")
    (file := tmp_path / "token").write_bytes(f"{TOKEN}\r\n".encode(encoding))
    assert (read_token(str(file)), read_token(None)) == (TOKEN, "other")


@pytest.mark.parametrize("text", [f"{TOKEN}\nX: y", f"token {TOKEN}", f"{TOKEN}é", TOKEN * 1000, "\n"], ids=range(5))
def test_an_unfit_token_is_refused_and_not_shown(tmp_path, text):
    (file := tmp_path / "token").write_text(text)
    with pytest.raises(InputError, match=str(file)) as caught:
        read_token(str(file))
    assert TOKEN not in str(caught.value)


@pytest.mark.parametrize(("status", "others_are_sent"), [(401, False), (403, True)])
def test_what_is_refused_is_asked_ever_less_often(serve, monkeypatch, status, others_are_sent):
    server, began, sent_at = serve(answer({}, status)), time.monotonic(), []
    with Http(server.url, token=TOKEN) as client:
        for second in range(0, 4000, 10):
            monkeypatch.setattr(http.time, "monotonic", lambda second=second: int(began) + second)
            with pytest.raises(HttpError, match=str(status)):
                client.get("/a", deadline=within())
            sent_at += [second] * (len(server.requests) - len(sent_at))
        with pytest.raises(HttpError):
            client.get("/b", deadline=within())

    assert sent_at == [0, 10, 30, 70, 150, 310, 630, 1270, 2170, 3070, 3970]
    assert len(server.requests) == len(sent_at) + others_are_sent
