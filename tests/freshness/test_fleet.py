"""A whole fleet on a real Gitea, read with a read-only token."""

import pytest

from support import run
from support.mirroring import Job, files_under, outcomes


@pytest.mark.long
def test_fires_refresh_a_fleet_in_turn_and_then_only_what_was_pushed(gitea, cli, tmp_path, monkeypatch):
    user = gitea.user()
    owner = gitea.organization(owner=user)
    special = {
        "Private": {"private": True},
        "empty": {"empty": True},
        "archived": {},
        "old-name": {},
        "sha256": {"sha256": True},
        "slash": {"default_branch": "release/1.x"},
    }
    for name, kind in special.items():
        gitea.repository(owner, name, **kind)
    # Gitea forks ten times as fast as it makes a first commit, but forks each repository once for an owner.
    plain, last = [f"r{number:02}" for number in range(46)], gitea.repository(user)
    for name in plain:
        last = gitea.api("POST", f"/repos/{last}/forks", {"organization": owner, "name": name})["full_name"]
    gitea.edit(f"{owner}/archived", archived=True)
    gitea.edit(f"{owner}/old-name", name="renamed")
    active = sorted({*map(str.lower, special), *plain, "renamed"} - {"archived", "old-name"})
    token = gitea.token(user, read_only=True)
    monkeypatch.setenv("WIPGATE_FORGE_TOKEN", token)
    job = Job(cli, tmp_path / "job", gitea.url, owner)

    def round_of(outcome):
        return [(name, "skipped" if name == "empty" else outcome) for name in active]

    first = []
    for _ in range(3):
        assert job.coverage(*job.source).status == 1
        first += outcomes(job.fire("--limit", 17, "--max-seconds", 120))
    assert len(active) == 51
    assert first == round_of("applied")
    covered = job.coverage(*job.source)
    assert (covered.status, covered.json["covered"], covered.json["counted"]) == (0, 50, 50)
    for name, branch in {"private": "main", "renamed": "main", "sha256": "main", "slash": "release/1.x"}.items():
        mirrored = run("git", "-C", job.mirror / owner / f"{name}.git", "rev-parse", "HEAD").out.strip()
        assert mirrored == gitea.head(f"{owner}/{name}", branch)

    assert outcomes(job.fire("--limit", 51)) == round_of("noop")

    pushed = gitea.commit(f"{owner}/sha256", {"new": "words\n"})
    ran = job.fire("--limit", 2, "--check-limit", 51, hook="grep -q words new")
    assert [each for each in outcomes(ran) if each not in round_of("noop")] == [("sha256", "applied")]
    assert [each["derived_commit"] for each in ran.json["receipts"] if each["outcome"] == "applied"] == [pushed]

    gitea.edit(f"{owner}/private", name="moved")
    assert outcomes(job.fire("--limit", 1)) == [("moved", "applied")]
    assert job.coverage().json["share"] == 1
    assert not any(token.encode() in content for content in files_under(job.home).values() if content)

    monkeypatch.setenv("WIPGATE_FORGE_TOKEN", "0" * 40)
    refused = job.fire()
    assert refused.status == 1
    assert "check the token" in refused.json["error"]["message"]
