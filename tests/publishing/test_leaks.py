"""Under --workspace, what an agent is not given, and what it may not publish."""

from urllib.parse import unquote, urlsplit

import pytest

from wipgate.adapters import Gate

from support.workshop import Shop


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
