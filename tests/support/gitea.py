"""A real Gitea on 127.0.0.1. The tests of one worker share it, so each makes an owner of its own.

A repository is named "owner/name" throughout. The helpers act as the administrator.
"""

import base64
import itertools
import os
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

import pytest
import urllib3

from .programs import require

ADMIN = "keeper"
READ_ONLY = ("read:repository", "read:organization", "read:user")

_NOBODY = 65534
_SETTINGS = """\
RUN_MODE = prod
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
PATH = {home}/gitea.db
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 30000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[git.config]
core.fsync = none
core.hooksPath = {home}/hooks
[repository.pull-request]
WORK_IN_PROGRESS_PREFIXES = Draft:
[indexer]
ISSUE_INDEXER_TYPE = db
[queue]
TYPE = channel
BATCH_LENGTH = 1
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = {actions}
[log]
LEVEL = Warn
"""
# Gitea's own three hooks each start the whole program, which is most of a push's time. Only post-receive records
# anything, and not for a push that Gitea marks as internal. pre-receive is needed only where a branch is protected.
_HOOKS = {
    "post-receive": '[ "$GITEA_INTERNAL_PUSH" = true ]',
    "pre-receive": '[ ! -e "${0%/*}/../protected/$(echo "$GITEA_REPO_USER_NAME+$GITEA_REPO_NAME" | tr A-Z a-z).git" ]',
}


class Gitea:
    def __init__(self, url, password, home):
        self.url, self._home = url, home
        self._password = password
        self._http = urllib3.PoolManager(retries=False, timeout=120, maxsize=8)
        self._numbers = itertools.count(1)
        self.admin_token = None

    def api(self, method, path, body=None, *, user=None):
        """The JSON of a request that must succeed. `path` follows /api/v1."""
        response = self._request(method, path, body, user)
        assert response.status < 300, f"{method} {path}: {response.status} {response.data}"
        return response.json() if response.data else None

    def user(self, name=None):
        name = name or self._fresh("user")
        account = {"username": name, "email": f"{name}@example.invalid", "password": self._password}
        self.api("POST", "/admin/users", account | {"must_change_password": False})
        return name

    def organization(self, name=None, *, owner=ADMIN):
        name = name or self._fresh("org")
        self.api("POST", f"/admin/users/{owner}/orgs", {"username": name})
        return name

    def token(self, user=ADMIN, *, read_only=False, scopes=("all",)):
        wanted = {"name": self._fresh("token"), "scopes": READ_ONLY if read_only else scopes}
        return self.api("POST", f"/users/{user}/tokens", wanted, user=user)["sha1"]

    def repository(self, owner, name=None, *, private=False, empty=False, sha256=False, default_branch="main"):
        """Gives "owner/name". Unless `empty`, it has one commit."""
        wanted = {
            "name": name or self._fresh("repo"),
            "private": private,
            "auto_init": not empty,
            "default_branch": default_branch,
            "object_format_name": "sha256" if sha256 else "sha1",
        }
        return self.api("POST", f"/admin/users/{owner}/repos", wanted)["full_name"]

    def edit(self, repository, **changes):
        """Such as `name="new"` or `archived=True`. Gives its name from now on."""
        return self.api("PATCH", f"/repos/{repository}", changes)["full_name"]

    def fork(self, repository, organization):
        return self.api("POST", f"/repos/{repository}/forks", {"organization": organization})["full_name"]

    def delete(self, repository):
        self.api("DELETE", f"/repos/{repository}")

    def head(self, repository, branch="main"):
        return self.api("GET", f"/repos/{repository}/branches/{quote(branch)}")["commit"]["id"]

    def branch(self, repository, name, *, start=None):
        self.api("POST", f"/repos/{repository}/branches", {"new_branch_name": name, "old_ref_name": start})
        return name

    def commit(self, repository, files=None, *, branch=None, new_branch=None, message=None):
        """Adds `files` (path to text; by default some new file) to a branch, or the default one. Gives the commit."""
        changes = [
            {"operation": "upload", "path": path, "content": base64.b64encode(text.encode()).decode()}
            for path, text in (files or {self._fresh("file"): "text\n"}).items()
        ]
        wanted = {"files": changes, "branch": branch, "new_branch": new_branch, "message": message}
        return self.api("POST", f"/repos/{repository}/contents", wanted)["commit"]["sha"]

    def message(self, repository, commit):
        return self.api("GET", f"/repos/{repository}/git/commits/{commit}")["commit"]["message"]

    def pull_request(self, repository, head, *, base="main", draft=False):
        """Gives its number. `head` is a branch, or a fork's "owner:branch"."""
        wanted = {"head": head, "base": base, "title": f"{'Draft: ' if draft else ''}Take {head}"}
        return self.api("POST", f"/repos/{repository}/pulls", wanted)["number"]

    def pull_requests(self, repository):
        """Oldest first."""
        return self.api("GET", f"/repos/{repository}/pulls?state=all&sort=oldest&limit=50")

    def protect(self, repository, pattern):
        """Nobody may push to such a branch."""
        self.api("POST", f"/repos/{repository}/branch_protections", {"rule_name": pattern, "enable_push": False})
        (self._home / "protected" / f"{repository}.git".lower().replace("/", "+")).touch()

    def close(self, repository, number):
        self.api("PATCH", f"/repos/{repository}/pulls/{number}", {"state": "closed"})

    def merge(self, repository, number):
        # Gitea refuses until it has looked for conflicts, which it does in the background.
        path = f"/repos/{repository}/pulls/{number}/merge"
        _until(lambda: self._request("POST", path, {"Do": "merge"}).status == 200, f"the merge of #{number}")

    def statuses(self, repository, commit):
        """Oldest first."""
        rows = self.api("GET", f"/repos/{repository}/statuses/{commit}?limit=50")
        return sorted(rows, key=lambda row: row["id"])

    def member(self, repository, *, can_write=True):
        """A new user with that access."""
        access = {"permission": "write" if can_write else "read"}
        self.api("PUT", f"/repos/{repository}/collaborators/{(user := self.user())}", access)
        return user

    def request_head(self, repository, number):
        return self.api("GET", f"/repos/{repository}/pulls/{number}")["head"]["sha"]

    def check(self, repository, commit, name, state="success", log=""):
        """`state` is success, failure or pending. With no runner, the description stands for the log."""
        self.api(
            "POST", f"/repos/{repository}/statuses/{commit}", {"context": name, "state": state, "description": log}
        )

    def review(self, repository, number, user, verdict, body="Looked at.", lines=()):
        """Gives its id. `verdict` is approve, changes or comment. Each of `lines` is a path, a line and a text."""
        event = {"approve": "APPROVED", "changes": "REQUEST_CHANGES", "comment": "COMMENT"}[verdict]
        comments = [{"path": path, "new_position": line, "body": text} for path, line, text in lines]
        wanted = {"event": event, "body": body, "comments": comments}
        return self.api("POST", f"/repos/{repository}/pulls/{number}/reviews", wanted, user=user)["id"]

    def dismiss(self, repository, number, review):
        self.api("POST", f"/repos/{repository}/pulls/{number}/reviews/{review}/dismissals", {"message": "Settled."})

    def comment(self, repository, number, user, text):
        self.api("POST", f"/repos/{repository}/issues/{number}/comments", {"body": text}, user=user)

    def comments(self, repository, number):
        """Their texts, oldest first."""
        return [each["body"] for each in self.api("GET", f"/repos/{repository}/issues/{number}/comments")]

    def new_label(self, repository, name):
        self.api("POST", f"/repos/{repository}/labels", {"name": name, "color": "#336699"})

    def issue(self, repository, user, title="Do it", body=""):
        """Gives its number."""
        return self.api("POST", f"/repos/{repository}/issues", {"title": title, "body": body}, user=user)["number"]

    def edit_issue(self, repository, number, user, **changes):
        """Its `title`, `body` or `state`."""
        self.api("PATCH", f"/repos/{repository}/issues/{number}", changes, user=user)

    def issue_state(self, repository, number):
        return self.api("GET", f"/repos/{repository}/issues/{number}")["state"]

    def delete_issue(self, repository, number):
        self.api("DELETE", f"/repos/{repository}/issues/{number}")

    def label(self, repository, number, user, name):
        self.api("POST", f"/repos/{repository}/issues/{number}/labels", {"labels": [name]}, user=user)

    def unlabel(self, repository, number, user, name):
        path = f"/repos/{repository}/issues/{number}/labels"
        [found] = (each for each in self.api("GET", path) if each["name"] == name)
        self.api("DELETE", f"{path}/{found['id']}", user=user)

    def block(self, repository, number, by_repository, by_number):
        owner, name = by_repository.split("/")
        blocker = {"owner": owner, "repo": name, "index": by_number}
        self.api("POST", f"/repos/{repository}/issues/{number}/dependencies", blocker)

    def require_approval(self, repository):
        """The forge merges nothing into main that no writer has approved."""
        self.api("POST", f"/repos/{repository}/branch_protections", {"rule_name": "main", "required_approvals": 1})

    def fail_jobs(self, repository, count):
        """Speaks for a runner of Actions: it takes so many jobs, and fails each with a log that names it."""

        def call(name, body):
            url = f"{self.url}/api/actions/runner.v1.RunnerService/{name}"
            response = self._http.request("POST", url, json=body, headers=login)
            assert response.status == 200, response.data
            return response.json()

        login, token = {}, self.api("POST", f"/repos/{repository}/actions/runners/registration-token")["token"]
        runner = call("Register", {"name": "runner", "token": token, "labels": ["any"]})["runner"]
        login = {"x-runner-uuid": runner["uuid"], "x-runner-token": runner["token"]}
        for _ in range(count):
            task = _until(lambda: call("FetchTask", {}).get("task"), "a job")
            row = {"time": "2026-01-01T00:00:00Z", "content": f"{task['context']['job']} broke"}
            call("UpdateLog", {"taskId": task["id"], "rows": [row], "noMore": True})
            call("UpdateTask", {"state": {"id": task["id"], "result": "RESULT_FAILURE", "stoppedAt": row["time"]}})

    def _request(self, method, path, body=None, user=None):
        if user:
            headers = urllib3.make_headers(basic_auth=f"{user}:{self._password}")
        else:
            headers = {"Authorization": f"token {self.admin_token}"}
        return self._http.request(method, f"{self.url}/api/v1{path}", json=body, headers=headers)

    def _fresh(self, kind):
        return f"{kind}{next(self._numbers)}"

    def _is_up(self):
        with suppress(urllib3.exceptions.HTTPError):
            return self._http.request("GET", f"{self.url}/api/healthz").status == 200
        return False


@pytest.fixture(scope="session")
def gitea():
    with running_gitea(require("gitea")) as server:
        yield server


@contextmanager
def running_gitea(program, *, actions=False):
    # Not under pytest's own folder, which is closed to other users.
    with tempfile.TemporaryDirectory(prefix="wipgate-gitea-", ignore_cleanup_errors=True) as folder:
        home, port, password = Path(folder), _free_port(), secrets.token_hex(12)
        (home / "app.ini").write_text(_SETTINGS.format(port=port, home=home, actions=actions))
        (home / "hooks").mkdir()
        (home / "protected").mkdir()
        for name, needless in _HOOKS.items():
            (home / "hooks" / name).write_text(f'#!/bin/sh\n{needless} || exec "$GIT_DIR/hooks/{name}"\n')
            (home / "hooks" / name).chmod(0o755)
        # conda-forge puts a recent git beside Gitea.
        path = os.pathsep.join([str(Path(program).resolve().parent), os.environ["PATH"]])
        settings = {"cwd": home, "env": {"HOME": folder, "PATH": path, "USER": "nobody"}}
        if os.geteuid() == 0:
            # Gitea refuses to run as root, and another user may have no way to where it is installed.
            program = shutil.copy(program, home / "gitea")
            settings |= {"user": _NOBODY, "group": _NOBODY, "extra_groups": []}
            for each in (home, *home.iterdir()):
                os.chown(each, _NOBODY, _NOBODY)
        _require_git(settings)
        command = [program, "--work-path", home, "--config", home / "app.ini"]
        account = ["--username", ADMIN, "--password", password, "--email", f"{ADMIN}@example.invalid"]
        for step in (["migrate"], ["admin", "user", "create", "--admin", "--must-change-password=false", *account]):
            done = subprocess.run([*command, *step], capture_output=True, text=True, check=False, **settings)
            assert done.returncode == 0, done.stdout + done.stderr
        server = Gitea(f"http://127.0.0.1:{port}", password, home)
        with (
            open(home / "output", "wb") as output,
            subprocess.Popen([*command, "web"], stdout=output, stderr=output, **settings) as process,
            server._http,
        ):
            try:
                _until(lambda: process.poll() is not None or server._is_up(), "Gitea's start")
                assert process.poll() is None, (home / "output").read_text()
                server.admin_token = server.token()
                yield server
            finally:
                process.kill()


def _require_git(settings):
    version = subprocess.check_output(["sh", "-c", "git --version"], text=True, **settings).split()[2]
    if tuple(map(int, version.split(".")[:2])) < (2, 42):
        pytest.skip(
            f"Gitea needs git 2.42 for SHA-256, and finds {version}; get both from conda-forge, "
            "in a folder that other users may read."
        )


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def _until(condition, what):
    deadline = time.monotonic() + 90
    while not (found := condition()):
        assert time.monotonic() < deadline, f"Waited in vain for {what}."
        time.sleep(0.1)
    return found
