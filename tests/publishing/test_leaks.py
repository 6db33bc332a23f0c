"""Under --workspace, what an agent is not given, and what it may not publish."""

from urllib.parse import unquote, urlsplit

import pytest

from wipgate.adapters import Gate

from support import run
from support.workshop import BRANCH, COMMIT, Shop, wipgate_after

KEY = "sk-4f9Qz81LmXw7"


@pytest.mark.parametrize("in_url", [False, True])
def test_an_agent_does_not_get_the_stores_password(postgres, tmp_path, cli, monkeypatch, in_url):
    password = urlsplit(url := postgres.new_store()).password
    monkeypatch.setenv("WIPGATE_STORE", url if in_url else url.replace(f":{password}@", "@"))
    monkeypatch.setenv("PGPASSWORD", unquote(password))
    with Gate.open() as gate:
        (shop := Shop(tmp_path, gate, cli)).admit()
        shop.next(f'test "$WIPGATE_STORE"; env >{tmp_path}/seen; touch a')
        seen = (tmp_path / "seen").read_text()
        assert password not in seen
        assert unquote(password) not in seen
        shop.admit("plain")
        assert cli("next", "--", "sh", "-c", 'test "$PGPASSWORD"').status == 0


def all_on_forge(shop):
    return shop.remote._run(["cat-file", "--batch-all-objects", "--batch"], b"", GIT_DIR=str(shop.remote.folder))


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    ("leak", "place", "mend"),
    [
        ("env >debug.txt", "'debug.txt'", ": >debug.txt"),
        (f"env >debug.txt; {COMMIT}", "'debug.txt'", "echo debug.txt >>.gitignore"),
        (f"env >debug.txt; {COMMIT}; rm debug.txt; {COMMIT}", "'debug.txt'", "true"),
        (r'printf "\0%s" "$MY_API_KEY" >core; git add core', "'core'", "echo core >>.gitignore"),
        (f'{COMMIT}"$MY_API_KEY"', "the message of commit", "true"),
        ('cp work "log-$MY_API_KEY"', "'log-***'", "rm log-*"),
    ],
)
def test_work_that_holds_a_secret_is_published_once_its_files_are_mended(shop, monkeypatch, leak, place, mend):
    monkeypatch.setenv("MY_API_KEY", KEY)
    shop.admit()
    ran = shop.next(f"echo good >work; {leak}", status=1)
    assert shop.remote.head(BRANCH) is None
    shop.next(mend)
    assert place in shop.feedback()
    assert KEY not in shop.feedback() + ran.err + shop.cli("show", "t", "--json").out
    assert KEY.encode() not in all_on_forge(shop)
    assert shop.text("work") == "good"
    assert ("git fetch" in shop.cli("show", "t").out) == ("commit" in leak)


@pytest.mark.sqlite_only
def test_a_merge_of_the_base_outlasts_the_commits_that_held_a_secret(shop, monkeypatch):
    monkeypatch.setenv("MY_API_KEY", KEY)
    shop.admit()
    shop.next("touch first")
    shop.remote.commit({"later": "1\n"})
    shop.gate.retry("t", feedback="Merge main.")
    merge = "git -c user.name=a -c user.email=a@example.invalid merge"
    shop.next(f'{merge} -m "$MY_API_KEY" origin/main', status=1)
    shop.next("true")
    assert shop.remote.git("merge-base", "main", BRANCH) == shop.remote.head("main")
    assert KEY.encode() not in all_on_forge(shop)


@pytest.mark.sqlite_only
def test_a_plain_word_or_a_value_that_the_base_has_stops_nothing(shop, monkeypatch):
    monkeypatch.setenv("POSTGRES_PASSWORD", "postgres")
    monkeypatch.setenv("MY_API_KEY", KEY)
    shop.remote.commit({"example": KEY})
    shop.admit()
    shop.next("env | grep -e ^POSTGRES_ -e ^MY_ >compose")
    assert "postgres" in shop.text("compose")


@pytest.mark.sqlite_only
def test_a_pass_is_not_finished_by_a_process_that_lacks_the_agents_secrets(shop, monkeypatch):
    monkeypatch.setenv("MY_API_KEY", KEY)
    shop.admit()
    dying = "import os, wipgate.adapters._workspace as w\nw.Workspace.accept = lambda *_, **__: os._exit(9)"
    assert run(*wipgate_after(dying), "next", *shop.arguments("env >debug.txt")).status == 9
    monkeypatch.delenv("MY_API_KEY")
    shop.cli("next", *shop.arguments("exit 1"))
    assert (shop.runs(), shop.remote.head(BRANCH)) == (["developer"] * 2, None)
