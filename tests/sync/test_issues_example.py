"""examples/issues.py against a real Gitea."""

import base64

import pytest

from support import PYTHON, ROOT, limits, run

AGENT = [
    "sh",
    "-c",
    'test -z "$FORGE_TOKEN$WIPGATE_FORGE_TOKEN" && cp "$WIPGATE_JOB_DIR/brief" "${WIPGATE_TASK##*-}.txt"',
]


@pytest.mark.sqlite_only
def test_labelled_issues_become_merged_pull_requests_one_at_a_time(gitea, gate, tmp_path):
    repository = gitea.repository(owner := gitea.user(), private=True)
    api, token = f"/repos/{repository}", gitea.token(owner)
    label = gitea.api("POST", f"{api}/labels", {"name": "agent", "color": "#008000"})["id"]
    for title, labels in [("--first $(thing)", [label]), ("For a person", []), ("Second", [label])]:
        gitea.api("POST", f"{api}/issues", {"title": title, "body": "Größe.", "labels": labels})
    gate.configure(limits(1, 1))

    def one_run():
        example = [ROOT / "examples" / "issues.py", gitea.url, repository, "--", *AGENT]
        ran = run(
            PYTHON, "-W", "error", *example, env={"FORGE_TOKEN": token, "XDG_DATA_HOME": str(tmp_path)}, timeout=120
        )
        assert token not in ran.out + ran.err
        states = [gate.show(f"{repository.replace('/', '-')}-{number}").state for number in (1, 3)]
        requests = [(each["number"], each["title"]) for each in gitea.api("GET", f"{api}/pulls?state=open")]
        return ran.status, states, requests

    assert one_run() == (75, ["landing", "waiting"], [(4, "--first $(thing)")])
    gitea.merge(repository, 4)
    assert one_run() == (0, ["merged", "landing"], [(5, "Second")])
    assert (
        base64.b64decode(gitea.api("GET", f"{api}/contents/1.txt")["content"]).decode() == "--first $(thing)\n\nGröße."
    )
    assert gate.check().tasks == 2
