"""A sync against a list of pull requests, for stories whose clock no server could follow."""

from types import SimpleNamespace
from unittest.mock import Mock, patch

from wipgate.adapters._forge.client import ApiForge
from wipgate.adapters._gate.forge.sync import sync


def sync_with(gate, requests):
    """They have no checks or reviews, so nothing is seen of their landing."""
    listed = SimpleNamespace(current=lambda _: list(requests), default_branch=lambda: "main", expect=lambda _: None)
    look = SimpleNamespace(requests=listed, request=lambda _: None)
    with patch("wipgate.adapters._gate.forge.looking.landing_look", lambda *_: look):
        return sync(gate._store, Mock(spec=ApiForge), dry_run=False, timeout=60)
