"""Configurations as the foreman and Werkator accept them."""

import json

import pytest

from wipgate.policy import parse_config


@pytest.fixture
def configure(cli, tmp_path):
    def call(document):
        (file := tmp_path / "config.json").write_text(json.dumps(document))
        return cli("configure", file)

    return call


def test_an_empty_window_group_is_none():
    (kind,) = parse_config({"worker_kinds": [{"name": "a", "window_group": ""}]}).unwrap().worker_kinds
    assert kind.window_group is None


def test_an_old_foremans_roster_is_named_and_another_tools_agents_are_not(configure):
    document = {"agents": [{"name": "swift"}], "executor": {"maxConcurrent": 2}}
    ran = configure(document | {"schema_version": 6})
    assert (ran.status, "agents is ignored" in ran.err, "worker_kinds" in ran.err) == (0, True, True)
    assert configure(document).err == ""


def test_werkators_leftover_limit_is_ignored_with_a_note(configure):
    document = {"builds": {"maxConcurrent": 2, "test": {"buildCommand": "make"}}}
    ran = configure(document)
    assert (ran.status, "builds.maxConcurrent is ignored" in ran.err) == (0, True)
    assert "executor.maxConcurrent" in ran.err
    config = parse_config(document).unwrap()
    assert (list(config.builds), config.executor) == (["test"], None)
