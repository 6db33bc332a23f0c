"""The runner's rules that concern its forge."""

import pytest

from wipgate.policy._config import Freshness
from wipgate.policy._freshness import StopReason, failure, override, stop_after

BASE = "https://forge.example"


@pytest.mark.parametrize(
    ("configured_base", "given", "kind"),
    [
        (BASE, {}, "github"),
        (BASE, {"forge_base": BASE}, "github"),
        (None, {"forge_base": BASE}, "github"),
        (BASE, {"forge_base": "https://other.example"}, None),
        (BASE, {"forge": "gitea"}, "gitea"),
    ],
)
def test_a_configured_kind_holds_for_its_own_address(configured_base, given, kind):
    configured = Freshness(forge_base=configured_base, forge="github", limit=3)
    options = override(configured, given, str).unwrap()
    assert (options.forge, options.limit) == (kind, 3)


def test_an_unknown_kind_is_refused():
    assert override(None, {"forge": "hub"}, str).failure().message == "forge must be github or gitea, not 'hub'."


@pytest.mark.parametrize(("code", "stop"), [("http_rate_limited", StopReason.RATE_LIMITED), ("http_status", None)])
def test_of_the_forges_refusals_only_a_rate_limit_stops_a_fire(code, stop):
    assert stop_after(failure("acme/api", None, code, "Refused."), interrupted=False) is stop
