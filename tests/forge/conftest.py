import pytest


@pytest.fixture(params=["gitea", "github"])
def kind(request):
    return request.param


@pytest.fixture
def server(request, kind):
    return request.getfixturevalue(kind)


@pytest.fixture
def owner(server, monkeypatch):
    """A user, whose token is in the environment."""
    monkeypatch.setenv("WIPGATE_FORGE_TOKEN", server.token(user := server.user()))
    return user
