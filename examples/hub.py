"""A small hub by the contract in docs/freshness.md. For each repository it counts a commit's files and bytes by suffix.

    python hub.py --forge-base https://forge.example --forge-owner acme --database hub.sqlite3 api web

It needs git. It reads the forge with its own HUB_FORGE_TOKEN, and asks callers for HUB_TOKEN if that is set.
A commit with a file `.no-index` at its top is refused.
"""

import argparse
import hmac
import json
import os
import re
import sqlite3
import subprocess
import tempfile
from contextlib import closing, suppress
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import unquote

GIT_SECONDS_MAX = 120
BODY_BYTES_MAX = 65_536

Reply = tuple[int, Any]


def fetch(forge: str, repository: str, commit: str) -> tuple[str, dict[str, int]]:
    """The commit that git really got, and the size of each of its files."""
    settings = {"http.followRedirects": "false", "credential.helper": ""}
    if token := os.environ.get("HUB_FORGE_TOKEN"):
        settings["http.extraHeader"] = f"Authorization: token {token}"
    # Settings go by the environment, since anyone can read a process's arguments.
    env = os.environ | {"GIT_TERMINAL_PROMPT": "0", "GIT_CONFIG_COUNT": str(len(settings))}
    for number, (key, value) in enumerate(settings.items()):
        env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    with tempfile.TemporaryDirectory() as bare:

        def git(*arguments: str) -> str:
            command = ["git", f"--git-dir={bare}", *arguments]
            done = subprocess.run(command, env=env, capture_output=True, check=True, timeout=GIT_SECONDS_MAX)
            return done.stdout.decode(errors="replace")

        git("init", "--bare", f"--object-format={'sha256' if len(commit) == 64 else 'sha1'}")
        git("fetch", "--depth=1", f"{forge}/{repository}.git", commit)
        derived = git("rev-parse", "FETCH_HEAD^{commit}").strip()
        files = re.findall(r"\d+ blob \w+ +(\d+)\t([^\0]*)\0", git("ls-tree", "-r", "-l", "-z", derived))
    return derived, {path: int(size) for size, path in files}


def by_suffix(sizes: dict[str, int]) -> dict[str, dict[str, int]]:
    totals: dict[str, dict[str, int]] = {}
    for path, size in sizes.items():
        total = totals.setdefault(PurePosixPath(path).suffix, {"files": 0, "bytes": 0})
        total["files"] += 1
        total["bytes"] += size
    return totals


class Hub:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.identity = {"primary": not options.replica, "instance_label": options.label}
        self.sql("CREATE TABLE IF NOT EXISTS snapshots (slug TEXT PRIMARY KEY, snapshot TEXT)")

    def sql(self, statement: str, *values: str) -> list[Any]:
        with closing(sqlite3.connect(self.options.database)) as database, database:
            return database.execute(statement, values).fetchall()

    def answer(self, method: str, path: str, body: Any) -> Reply:
        match method, [unquote(part) for part in path.strip("/").split("/")]:
            case "GET", ["state", "health"]:
                return 200, self.identity
            case "GET", ["repos"]:
                times = {slug: self.snapshot(slug)["backing_synced_at"] for slug in self.options.slugs}
                return 200, [{"slug": slug, "last_state_synced_at": at} for slug, at in times.items()]
            case "GET", ["repos", slug, "snapshot"] if slug in self.options.slugs:
                return 200, self.snapshot(slug)
            case "POST", ["repos", slug, "reconcile"] if slug in self.options.slugs:
                return self.reconcile(slug, body)
        return 404, {"message": "no such path or repository"}

    def snapshot(self, slug: str) -> Any:
        rows = self.sql("SELECT snapshot FROM snapshots WHERE slug = ?", slug)
        return json.loads(rows[0][0]) if rows else {"backing_synced_at": None}

    def reconcile(self, slug: str, body: Any) -> Reply:
        match body:
            # The forge's present name for it, which differs from the slug after a rename.
            case {"repository": str(repository), "expected_commit": str(commit)} if re.fullmatch(
                r"[\w.-]+/[\w.-]+ ([0-9a-f]{40}|[0-9a-f]{64})", f"{repository} {commit}"
            ):
                receipt = {"schema": "repository-projection-reconcile.v1", **self.identity, "expected_commit": commit}
            case _:
                return 400, {"message": "send a repository and a whole expected_commit"}
        if self.options.replica:
            return 409, receipt | {"outcome": "refused", "reason": "replica"}
        if repository.partition("/")[0].lower() != self.options.forge_owner.lower():
            return 409, receipt | {"outcome": "refused", "reason": "another_owner"}
        try:
            derived, sizes = fetch(self.options.forge_base.rstrip("/"), repository, commit)
        except (OSError, subprocess.SubprocessError) as error:
            return 200, receipt | {"outcome": "failed", "reason": "fetch_failed", "detail": str(error)}
        if ".no-index" in sizes:
            return 409, receipt | {"outcome": "refused", "reason": "opted_out"}
        snapshot = {"backing_synced_at": datetime.now(UTC).isoformat(), "commit": derived, "suffixes": by_suffix(sizes)}
        self.sql("INSERT OR REPLACE INTO snapshots VALUES (?, ?)", slug, json.dumps(snapshot))
        return 200, receipt | {"outcome": "applied", "derived_commit": derived}


def handler_for(hub: Hub, token: str | None) -> type[BaseHTTPRequestHandler]:
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            body = None
            with suppress(ValueError):
                body = json.loads(self.rfile.read(min(abs(int(self.headers["Content-Length"] or 0)), BODY_BYTES_MAX)))
            if token and not hmac.compare_digest(self.headers.get("Authorization", "").encode(), token.encode()):
                status, reply = 401, {"message": "wrong or no token"}
            else:
                status, reply = hub.answer(self.command, self.path, body)
            data = json.dumps(reply).encode()
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

        do_POST = do_GET

    return Handler


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("slugs", nargs="+", help="the names of the owner's repositories to keep")
    parser.add_argument("--forge-base", required=True)
    parser.add_argument("--forge-owner", required=True)
    parser.add_argument("--database", required=True, help="a SQLite file, made if it is missing")
    parser.add_argument("--label", default="example")
    parser.add_argument("--replica", action="store_true", help="say that this is not the primary")
    parser.add_argument("--port", type=int, default=8000, help="on 127.0.0.1; 0 takes a free one")
    options = parser.parse_args()
    token = os.environ.get("HUB_TOKEN")
    handler = handler_for(Hub(options), token and f"token {token}")
    with ThreadingHTTPServer(("127.0.0.1", options.port), handler) as server, suppress(KeyboardInterrupt):
        print(f"http://127.0.0.1:{server.server_port}", flush=True)
        server.serve_forever()


if __name__ == "__main__":
    main()
