"""A task that waits for another says for which."""

import pytest

from wipgate.adapters import MustWait

from support import limits

REPO = "acme/api"


@pytest.mark.parametrize("known", [True, False], ids=["unfinished", "unknown"])
def test_every_answer_names_the_dependency(gate, cli, known):
    gate.configure(limits())
    gate.admit("merged", repository=REPO)
    gate.close_task("merged", outcome="merged")
    if known:
        gate.admit("schema", repository=REPO)
    gate.admit("t", repository=REPO, after=["merged", "schema"])
    named = {"total": 1, "items": ["schema"], "omitted": 0}

    assert " schema" in cli("ready", "--task", "t").out
    assert "(schema)" in "".join(cli("start", "t")[1:])
    assert cli("ready", "--task", "t", "--json").json["items"][0]["dependencies"] == named
    assert cli("start", "t", "--json").json["data"]["dependencies"] == named
    with pytest.raises(MustWait, match=r"\(schema\)") as raised, gate.dispatch("t"):
        pass
    assert raised.value.step.dependencies.items == ("schema",)


@pytest.mark.sqlite_only
def test_thousands_of_long_names_fit_a_page(gate, cli):
    gate.configure(limits())
    long = "\N{GRINNING FACE}" * 255
    gate.admit(long, repository=REPO, after=[f"{number:04}{long if number < 5 else ''}" for number in range(3000)])
    page = cli("ready", "--json")
    named = page.json["items"][0]["dependencies"]
    assert (named["total"], named["items"][0], named["omitted"]) == (3000, f"0000{long}", 2997)
    assert len(page.out.encode()) <= 16_384
    assert "and 2,995 more" in (text := cli("ready").out)
    assert len(text.splitlines()) < 20
