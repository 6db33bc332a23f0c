"""The warning about a network file system. A stand-in mount table says where the folder lies."""

import os
import sys

import pytest

from wipgate.adapters import Gate
from wipgate.adapters._system import host as mounts

from support import ROOT, limits

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has this mount table.")


@pytest.fixture
def table(folder, tmp_path, monkeypatch):
    with Gate.open(folder) as gate:
        gate.configure(limits())
    monkeypatch.setattr(mounts, "MOUNTS", path := tmp_path / "mountinfo")
    return path


def mounted(folder, kind):
    device = folder.stat().st_dev
    major, minor = os.major(device), os.minor(device)
    return (
        f"20 1 {major}:{minor + 1} / /other rw - nfs server:/other rw\n"
        f"21 1 {major}:{minor} / /with\\040space rw,relatime shared:1 master:2 - {kind} server:/export rw\n"
    )


@pytest.mark.parametrize("kind", ["nfs4", "cifs", "fuse.sshfs"])
def test_a_command_warns_once_points_to_the_page_and_goes_on(kind, table, folder, cli):
    table.write_text(mounted(folder, kind))
    ran = cli("start", "t", "--repo", "acme/api", "--json")
    assert (ran.status, ran.json["data"]["status"]) == (0, "prepared")
    (line,) = ran.err.splitlines()
    assert f"network file system ({kind})" in line
    assert (ROOT / line.split()[-1].rstrip(".")).is_file()


def test_the_library_warns(table, folder):
    table.write_text(mounted(folder, "nfs"))
    with Gate.open(folder) as gate, pytest.warns(UserWarning, match="network file system"):
        gate.status()


def test_a_local_disk_beside_a_network_one_gives_no_warning(table, folder, cli):
    table.write_text(mounted(folder, "ext4"))
    ran = cli("status")
    assert (ran.status, ran.err) == (0, "")


@pytest.mark.parametrize("content", [None, b"", b"\xff\n"])
def test_a_missing_or_odd_table_does_not_stop_the_store(content, table, cli):
    if content is not None:
        table.write_bytes(content)
    ran = cli("status")
    assert (ran.status, ran.err) == (0, "")
