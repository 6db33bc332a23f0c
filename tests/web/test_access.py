"""Who may act and read output. The other origin is a server of the test's own, on another port of 127.0.0.1."""

import signal
from urllib.parse import urlencode

import pytest
import urllib3
from hypothesis import given
from hypothesis import strategies as st

from wipgate.adapters._web.app import application
from wipgate.adapters._web.dashboard import Dashboard
from wipgate.adapters._web.server import BODY_BYTES_MAX

from support.fuzzing import WORDS, fuzz
from support.odd_text import odd_texts
from support.pages import fails, press
from support.servers import Server, answer

PRINTED = "the-agent-printed-this"
READINGS = ["", "list?of=stuck", "tasks", "tasks?state=stuck", "task?name=t", "task.json?name=t", "log", "status.json"]
ACTIONS = ["retry", "answer", "hold", "resume", "cancel", "abandon"]
URLENCODED = "application/x-www-form-urlencoded"
FORM = {"task": "t", "feedback": "Go on.", "job": "d-1"}


def ask(url, form=None, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()} | {"Connection": "close"}
    if form is None:
        return urllib3.request("GET", url, headers=headers, retries=False, timeout=60)
    headers["Content-Type"] = URLENCODED
    return urllib3.request("POST", url, body=urlencode(form), headers=headers, retries=False, timeout=60)


@pytest.mark.long_on_postgres
def test_without_the_key_or_from_another_origin_nothing_changes_and_no_output_is_read(served):
    fails(served.gate, "t", PRINTED)
    served.gate.hold("t", reason="So that resume has work to do.")
    served.gate.alert()
    logged, key = served.gate.events().next_after, served.key
    refused = [
        ("key_needed", {}),
        ("key_needed", {"Wipgate-Key": key[:-1]}),
        ("key_needed", {"Wipgate-Key": "é", "Cookie": f"key={served.key}"}),
        ("foreign_origin", {"Wipgate-Key": key, "Origin": "http://127.0.0.1:1"}),
        ("foreign_origin", {"Wipgate-Key": key, "Origin": "null"}),
        ("foreign_origin", {"Wipgate-Key": key, "Sec_Fetch_Site": "same-site"}),
    ]
    for code, headers in refused:
        for action in ACTIONS:
            got = ask(served.url + action, FORM, **headers)
            assert (got.status, got.json()["error"]["code"]) == (403, code), (action, headers)
        for address in READINGS:
            got = ask(served.url + address, **headers)
            assert (got.status, PRINTED in got.data.decode(), b"data-action=" in got.data) == (200, False, False)
    assert {ask(f"{served.url}{action}?task=t", Wipgate_Key=key).status for action in ACTIONS} == {405}
    assert served.gate.events().next_after == logged

    shown = {address: ask(served.url + address, Wipgate_Key=key).data.decode() for address in READINGS}
    assert {"", "task?name=t", "task.json?name=t"} <= {address for address in READINGS if PRINTED in shown[address]}
    assert ask(served.url + "retry", FORM, Wipgate_Key=key, Origin=served.url[:-1]).status == 200
    served.send_signal(signal.SIGINT)
    assert served.key not in str([shown, served.gate.events(), served.communicate()])


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    ("action", "form", "words"),
    [
        ("answer", {"feedback": "x" * 65537}, "65,536 bytes"),
        ("answer", {"feedback": " \n"}, "must not be blank"),
        ("hold", {"reason": "x" * 513}, "512 bytes"),
        ("hold", {"task": ""}, "must not be blank"),
        ("cancel", {"job": "d-1"}, "d-1"),
    ],
)
def test_a_bad_form_is_refused_with_its_cause(gate, action, form, words):
    fails(gate, "t", PRINTED)
    logged = gate.events().next_after
    client = application(gate._store, Dashboard(gate.show), ["localhost"], "key").test_client()
    got = client.post(action, data={"task": "t"} | form, headers={"Wipgate-Key": "key"})
    assert (got.status_code, words in got.json["error"]["message"], gate.events().next_after) == (400, True, logged)


@pytest.mark.sqlite_only
def test_any_form_is_taken_or_refused_in_words_and_a_refusal_changes_nothing(gate):
    fails(gate, "t", PRINTED)
    client = application(gate._store, Dashboard(gate.show), ["localhost"], "key").test_client()
    fields = st.sampled_from(["task", "feedback", "reason", "job", "repository", "name", "kind", "new_round"])
    values = st.sampled_from(["t", *WORDS]) | odd_texts(BODY_BYTES_MAX // 16)

    @fuzz(60)
    @given(st.sampled_from(ACTIONS), st.dictionaries(fields, values, max_size=3))
    def check(action, form):
        logged, body = gate.events().next_after, urlencode({"task": "t"} | form, errors="surrogatepass")
        got = client.post(action, data=body, content_type=URLENCODED, headers={"Wipgate-Key": "key"})
        if got.status_code != 200:
            assert (got.status_code, gate.events().next_after) == (400, logged)
            assert 0 < len(got.json["error"]["message"]) < 2000

    check()
    assert gate.check()


@pytest.mark.sqlite_only
def test_the_longest_feedback_fits_a_form_and_a_larger_form_is_refused_unread(served):
    fails(served.gate, "t", PRINTED)
    assert ask(served.url + "answer", {"task": "t", "feedback": "é" * 32_768}, Wipgate_Key=served.key).status == 200
    assert ask(served.url + "answer", {}, Wipgate_Key=served.key, Content_Length=BODY_BYTES_MAX + 1).status == 413


@pytest.mark.sqlite_only
def test_the_key_leaves_the_address_and_a_page_on_another_port_gets_nothing(served, browser):
    fails(served.gate, "t", PRINTED)
    logged, page = served.gate.events().next_after, served.url + "task?name=t"
    browser.open(page)
    assert (len(browser.texts("#locked")), browser.texts(".act, .tail")) == (1, [])
    browser.open(served.link)
    browser.until(lambda: browser.texts(".act"))
    assert browser.evaluate("location.href") == served.url

    with Server([answer(b"<p>Another site</p>", Content_Type="text/html")]) as other:
        browser.open(other.url)
        tried = browser.driver.execute_async_script(
            """
            const [url, done] = arguments;
            const get = (address, more) => fetch(url + address, { credentials: "include", ...more })
                .then((got) => got.text(), () => "refused");
            const post = { method: "POST", body: new URLSearchParams({ task: "t" }) };
            Promise.all([
                get("task.json?name=t"), get("abandon", { ...post, mode: "no-cors" }),
                get("abandon", { ...post, headers: { "Wipgate-Key": "guess" } }), localStorage.length,
            ]).then(done);
            """,
            served.url,
        )
        assert tried == ["refused", "refused", "refused", 0]
        form = f'<form method=post action="{served.url}abandon"><input name=task value=t></form>'
        browser.evaluate("(document.body.innerHTML = arguments[0], document.forms[0].submit())", form)
        browser.until(lambda: "foreign_origin" in browser.driver.page_source)
    assert [each for each in other.requests if each.headers["Cookie"] or served.key in str(each.headers)] == []
    assert served.gate.events().next_after == logged

    browser.open(page + "#key=old")
    assert "missing or old" in browser.until(lambda: browser.texts("#news p"))[0]
    browser.until(lambda: browser.texts(".tail") == [PRINTED])


@pytest.mark.sqlite_only
def test_behind_a_proxy_s_login_and_prefix_it_acts_and_the_key_is_in_no_address(served, browser):
    def forward(handler):
        asked = handler.asked
        if asked.headers["Authorization"] != "Basic bWU6cHc=":
            return answer(status=401, WWW_Authenticate="Basic")(handler)
        address = served.url + asked.path.removeprefix("/factory/")
        headers = dict(asked.headers) | {"Connection": "close"}
        got = urllib3.request(asked.method, address, body=asked.body or None, headers=headers, retries=False)
        return answer(got.data, status=got.status, Content_Type=got.headers["Content-Type"])(handler)

    fails(served.gate, "t", PRINTED)
    with Server([forward]) as proxy:
        browser.open(proxy.url.replace("//", "//me:pw@") + "/factory/status.json")
        browser.open(f"{proxy.url}/factory/#key={served.key}")
        browser.until(lambda: browser.texts(".act"))
        browser.open(browser.evaluate("document.querySelector('#stuck a').href"))
        browser.until(lambda: browser.texts(".tail") == [PRINTED])
        assert press(browser, "#next-steps", "retry") == "t goes on."
    paths = [each.path for each in proxy.requests]
    assert [path for path in paths if not path.startswith(("/factory/", "/favicon"))] == []
    assert served.key not in str(paths)
