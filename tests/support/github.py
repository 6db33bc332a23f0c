"""A fake GitHub Enterprise Server on 127.0.0.1, with the helpers of the real Gitea in `gitea.py`.

Each request and each reply is checked against GitHub's OpenAPI description. Its git is the real one. Its pages are
short, so that a few rows fill several.
"""

import base64
import hashlib
import itertools
import json
import re
import threading
import time
from collections import defaultdict
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest

from . import openapi
from .github_issues import Issues, Refused, now
from .repositories import Bare
from .servers import answer, reset

API = "/api/v3"
APP = "an app"
_VERDICTS = {"approve": "APPROVED", "changes": "CHANGES_REQUESTED", "comment": "COMMENTED", "unsent": "PENDING"}


class GitHub(Issues):
    """`answered` has the path and the status of each reply of the API. `refusals` replace the next, unless None.

    `hidden` has the endings of paths that no token has the right to. `logs` is the host that has the jobs' logs.
    `lose_reply_to` names a method whose requests are carried out, and not answered.
    """

    def __init__(self, serve, folder):
        super().__init__()
        self.page_max, self.answered, self.refusals, self.violations = 2, [], [], []
        self._ids, self._tokens, self._organizations = itertools.count(1), {}, set()
        # A repository stays under its earlier names too.
        self._repositories, self._pulls, self._statuses = {}, defaultdict(list), defaultdict(list)
        self._folder, self._bare, self._readers = folder, {}, set()
        self._runs, self._logs, self._access, self._guarded = defaultdict(list), {}, {}, set()
        # By repository, number and kind: reviews, lines or comments.
        self._said, self.hidden, self._merging = defaultdict(list), set(), threading.Lock()
        self.lose_reply_to = None
        self.logs = serve(lambda handler: answer(self._logs[handler.path], Content_Type="text/plain")(handler))
        server = serve(self._answer)
        self.url, self.requests = server.url, server.requests

    def user(self):
        return f"user{next(self._ids)}"

    def organization(self, *, owner=None):
        self._organizations.add(name := f"org{next(self._ids)}")
        return name

    def token(self, user=APP, *, read_only=False):
        self._tokens[token := f"ghp_{next(self._ids):036}"] = user
        if read_only:
            self._readers.add(token)
        return token

    def repository(self, owner, name=None, *, private=False, empty=False, default_branch="main"):
        id = next(self._ids)
        name = f"{owner}/{name or f'repo{id}'}"
        row = {"id": id, "full_name": name, "private": private, "default_branch": default_branch, "archived": False}
        self._repositories[name.lower()] = row | {"has_issues": True}
        self._bare[id] = Bare(self._folder / str(id), default_branch)
        if not empty:
            self.commit(name)
        return name

    def edit(self, repository, *, name=None, **changes):
        row = self._row(repository)
        row |= changes | ({"full_name": f"{repository.partition('/')[0]}/{name}"} if name else {})
        self._repositories[row["full_name"].lower()] = row
        return row["full_name"]

    def fork(self, repository, organization):
        return self.repository(organization, repository.partition("/")[2], empty=True)

    def delete(self, repository):
        self._repositories.pop(repository.lower()).clear()

    def bare(self, repository):
        return self._bare[self._row(repository)["id"]]

    def commit(self, repository, files=None, *, branch=None, new_branch=None, message=None):
        return self.bare(repository).commit(files, branch=branch, new_branch=new_branch, message=message)

    def message(self, repository, commit):
        return self.bare(repository).git("log", "-1", "--format=%B", commit)

    def branch(self, repository, name, *, start=None):
        self.bare(repository).branch(name, start)

    def head(self, repository, branch=None):
        return self.bare(repository).head(branch)

    def pull_requests(self, repository):
        """Oldest first."""
        return self._pulls[self._row(repository)["id"]]

    def pull_request(self, repository, head, *, base="main", draft=False):
        row, (owner, _, branch) = self._row(repository), head.rpartition(":")
        source = self._row(f"{owner}/{repository.partition('/')[2]}") if owner else row
        pull = self._numbered(row, {"state": "open", "title": f"Take {head}", "draft": draft})
        self._pulls[row["id"]].append(pull)
        sides = {"head": {"ref": branch, "repo": source}, "base": {"ref": base, "repo": row}}
        self.change(repository, pull["number"], created_at=now(), closed_at=None, merged_at=None, **sides)
        return pull["number"]

    def change(self, repository, number, **changes):
        self._item(repository, number).update({"updated_at": now()} | changes)

    def close(self, repository, number):
        self.change(repository, number, state="closed", closed_at=now())

    def merge(self, repository, number):
        self.change(repository, number, state="closed", closed_at=now(), merged_at=now())
        self._close_named(repository, self._item(repository, number).get("body", ""))

    def statuses(self, repository, commit):
        """Oldest first."""
        return self._statuses[self._row(repository)["id"], commit]

    def member(self, repository, *, can_write=True):
        self._access[self._row(repository)["id"], (user := self.user())] = "write" if can_write else "read"
        return user

    def request_head(self, repository, number):
        return self._shown(self._row(repository), [self._item(repository, number)])[0]["head"]["sha"]

    def check(self, repository, commit, name, state="success", log="", *, app="github-actions", suite=1):
        """A check run. `state` is pending, or a conclusion. It replaces one of that name in its suite."""
        runs, id = self._runs[self._row(repository)["id"], commit], next(self._ids)
        run = {"id": id, "name": name, "check_suite": {"id": suite}, "app": {"slug": app}}
        run |= {"status": "in_progress"} if state == "pending" else {"status": "completed", "conclusion": state}
        if app == "github-actions":
            self._logs[f"/{id}?signed"] = log if isinstance(log, bytes) else log.encode()
        else:
            run["output"] = {"summary": log}
        runs[:] = [run, *(each for each in runs if (each["name"], each["check_suite"]["id"]) != (name, suite))]

    def review(self, repository, number, user, verdict, body="Looked at.", lines=()):
        more = {"state": _VERDICTS[verdict], "commit_id": self.request_head(repository, number), "submitted_at": now()}
        id = self._say(repository, number, "reviews", user, body, **more)["id"]
        for path, line, text in lines:
            place = {"path": path, "line": line, "original_line": line, "pull_request_review_id": id}
            self._say(repository, number, "lines", user, text, **place)
        return id

    def dismiss(self, repository, number, review):
        [found] = (each for each in self._said[self._row(repository)["id"], number, "reviews"] if each["id"] == review)
        found["state"] = "DISMISSED"

    def comment(self, repository, number, user, text):
        return self._say(repository, number, "comments", user, text)

    def comments(self, repository, number):
        return [each["body"] for each in self._said[self._row(repository)["id"], number, "comments"]]

    def require_approval(self, repository):
        """As on GitHub by default, that does not bind the owner."""
        self._guarded.add(self._row(repository)["id"])

    def limit(self, seconds, status=403):
        """The next request finds the hour's budget spent."""
        headers = {"X_RateLimit_Remaining": 0, "X_RateLimit_Reset": int(time.time()) + seconds}
        self.refusals.append(Refused(status, "API rate limit exceeded", **headers))

    def _row(self, repository):
        return self._repositories[repository.lower()]

    def _say(self, repository, number, kind, user, body, **more):
        author = user and {"login": user, "type": "Bot" if user == APP or user.endswith("[bot]") else "User"}
        row = {"id": next(self._ids), "user": author, "body": body, "created_at": now(), "updated_at": now()} | more
        self._said[self._row(repository)["id"], number, kind].append(row)
        self.change(repository, number)
        return row

    def _shown(self, row, pulls):
        """The head of an open request follows its branch."""
        lines = self._bare[row["id"]].git("for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", "refs/heads")
        heads = dict(map(str.split, lines.splitlines()))
        for each in pulls:
            if each["state"] == "open":
                each["head"]["sha"] = heads.get(each["head"]["ref"], "0" * 40)
                each["base"]["sha"] = heads.get(each["base"]["ref"], "0" * 40)
        return [each | {"head": each["head"] | {"repo": each["head"]["repo"] or None}} for each in pulls]

    def _answer(self, handler):
        if not handler.path.startswith("/api/"):
            return self._git(handler)
        try:
            status, body, headers = self._checked(handler.asked)
        except Exception as error:
            self.violations.append(f"{handler.command} {handler.path}: {error!r}")
            status, body, headers = 400, {}, {}
        self.answered.append((handler.path, status))
        if handler.command == self.lose_reply_to:
            return reset(handler)
        return answer(b"" if status == 304 else body, status, **headers)(handler)

    def _git(self, handler):
        logins = {
            f"Basic {base64.b64encode(f'x-access-token:{each}'.encode()).decode()}": each for each in self._tokens
        }
        token, pushes = logins.get(handler.headers["Authorization"]), "git-receive-pack" in handler.path
        row = self._repositories.get(handler.path[1:].partition(".git/")[0].lower())
        if not token and (pushes or not row or row["private"]):
            behaviour = answer(status=401)
        elif not row:
            behaviour = answer(b"Repository not found.", 404, Content_Type="text/plain")
        elif pushes and (token in self._readers or row["archived"]):
            behaviour = answer(b"Write access to repository not granted.", 403, Content_Type="text/plain")
        else:
            behaviour = self._bare[row["id"]].serve
        behaviour(handler)

    def _checked(self, asked):
        url = urlsplit(asked.path)
        if url.path == "/api/graphql":
            assert asked.headers["Authorization"].removeprefix("Bearer ") in self._tokens
            return 200, self._graphql(asked.json), {}
        assert url.path.startswith(f"{API}/")
        assert asked.headers["Accept"] == "application/vnd.github+json"
        assert asked.headers["X-GitHub-Api-Version"] == "2022-11-28"
        assert asked.headers["User-Agent"]
        path, query = url.path.removeprefix(API), dict(parse_qsl(url.query))
        # Links and redirects name a repository by its id. The description has only the form with its name.
        if by_id := re.match(r"/repositories/(\d+)", path):
            row = next(each for each in self._repositories.values() if each.get("id") == int(by_id[1]))
            path = f"/repos/{row['full_name']}{path[by_id.end() :]}"
        name, values = openapi.operation_of(asked.method, path)
        openapi.check_request(name, values, query, asked.body)
        try:
            status, body, headers = self._reply(asked, name, path, values, query)
            body = openapi.filled(name, status, body)
        except Refused as refused:
            status, body, headers = refused.reply
        if status == 200 and asked.method == "GET":
            # GitHub's tag is the body's alone. A client cannot know that a short page is full.
            tagged = [body, self.page_max < 100 and "Link" in headers]
            headers["ETag"] = f'W/"{hashlib.sha256(json.dumps(tagged).encode()).hexdigest()}"'
            status = 304 if asked.headers["If-None-Match"] == headers["ETag"] else 200
        openapi.check_reply(name, status, body)
        return status, body, headers

    def _reply(self, asked, name, path, values, query):
        if self.refusals and (refusal := self.refusals.pop(0)):
            raise refusal
        user = None
        if login := asked.headers["Authorization"]:
            if login.removeprefix("Bearer ") not in self._tokens:
                raise Refused(401, "Bad credentials")
            user = self._tokens[login.removeprefix("Bearer ")]
        if "repo" not in values:
            rows, headers = self._paged(self._listed(path, values, user), path, query)
            return 200, {"repositories": rows} if path.startswith("/installation") else rows, headers
        named = f"{values['owner']}/{values['repo']}"
        if not (row := self._repositories.get(named.lower())) or (row["private"] and not user):
            raise Refused(404, "Not Found")
        path = f"/repositories/{row['id']}{path.removeprefix(f'/repos/{named}')}"
        if row["full_name"].lower() != named.lower():
            there = f"{self.url}{API}{path}?{urlencode(query)}"
            raise Refused(301 if asked.method == "GET" else 307, "Moved Permanently", Location=there)
        is_weak = asked.method != "GET" and str(login).removeprefix("Bearer ") in self._readers
        if is_weak or path.endswith(tuple(self.hidden)):
            raise Refused(403, "Resource not accessible by personal access token")
        what, headers = name.partition("{repo}")[2], {}
        if asked.method == "PATCH" and what == "/issues/{issue_number}":
            self.change(named, int(values["issue_number"]), **asked.json)
        if what.startswith(("/issues", "/labels")) and not what.endswith("/comments"):
            body = self._of_issues(row, what, int(values.get("issue_number", 0)), query)
        elif number := int(values.get("pull_number") or values.get("issue_number") or 0):
            body = self._of_request(row, number, what.partition("}")[2], "issue_number" in values, asked, user)
        else:
            body = self._of_repository(row, what, values, query, asked)
        if isinstance(body, list):
            body, headers = self._paged(body, path, query)
        elif key := next((key for key in ("check_runs", "statuses") if key in body), None):
            rows, headers = self._paged(body[key], path, query)
            body |= {key: rows, "total_count": len(body[key])}
        return 201 if asked.method == "POST" else 200, body, headers

    def _listed(self, path, values, user):
        rows = [row for name, row in sorted(self._repositories.items()) if row and row["full_name"].lower() == name]
        if owner := values.get("org") or values.get("username"):
            if "org" in values and owner not in self._organizations:
                raise Refused(404, "Not Found")
            owned = [row for row in rows if row["full_name"].startswith(f"{owner}/")]
            return [row for row in owned if not row["private"] or (user and "org" in values)]
        if user is None:
            raise Refused(401, "Requires authentication")
        if (user == APP) != path.startswith("/installation"):
            raise Refused(403, "Resource not accessible by integration")
        return rows

    def _of_repository(self, row, what, values, query, asked):
        match what:
            case "":
                return row
            case "/pulls" if asked.method == "POST":
                return self._open(row["full_name"], asked)
            case "/pulls":
                order = query.get("sort", "created")
                descends = query.get("direction", "desc" if order == "created" else "asc") == "desc"
                pulls = self._shown(row, self._pulls[row["id"]])
                wanted = [each for each in pulls if query.get("state", "open") in ("all", each["state"])]
                return sorted(wanted, key=lambda each: (each[f"{order}_at"], each["number"]), reverse=descends)
            case "/commits/{ref}/check-runs":
                return {"check_runs": self._runs[row["id"], values["ref"]]}
            case "/commits/{ref}/status":
                latest = {each["context"].lower(): each for each in self._statuses[row["id"], values["ref"]]}
                return {"state": "pending", "statuses": list(latest.values())}
            case "/actions/jobs/{job_id}/logs" if (signed := f"/{values['job_id']}?signed") in self._logs:
                raise Refused(302, "Found", Location=self.logs.url + signed)
            case "/collaborators/{username}/permission" if not values["username"].endswith("[bot]"):
                return {"permission": self._permission(row, values["username"])}
            case "/git/ref/{ref}" if self.head(row["full_name"]) is None:
                raise Refused(409, "Git Repository is empty.")
            case "/git/ref/{ref}" if values["ref"] == f"heads/{row['default_branch']}":
                return {"object": {"type": "commit", "sha": self.head(row["full_name"])}}
            case "/commits/{ref}/statuses":
                return self._statuses[row["id"], values["ref"]][::-1]
            case "/statuses/{sha}":
                assert len(asked.json["description"] or "") <= 140
                self._statuses[row["id"], values["sha"]].append(posted := asked.json | {"id": next(self._ids)})
                return posted
        raise Refused(404, "Not Found")

    def _of_request(self, row, number, what, as_issue, asked, user):
        item = self._items[row["id"]].get(number)
        if not item or not (as_issue or "head" in item):
            raise Refused(404, "Not Found")
        match asked.method, what:
            case "GET", "":
                return self._detailed(row, item)
            case "GET", "/reviews":
                return self._said[row["id"], number, "reviews"]
            case "GET", "/comments":
                return self._said[row["id"], number, "comments" if as_issue else "lines"]
            case "POST", "/comments":
                assert len(asked.json["body"]) <= 65536
                return self.comment(row["full_name"], number, user, asked.json["body"])
        with self._merging:
            return self._merge(row, self._detailed(row, item), asked.json, user)

    def _detailed(self, row, pull):
        """A test may `change` what is computed here."""
        [pull], bare = self._shown(row, [pull]), self._bare[row["id"]]
        reviews, lines, comments = (
            self._said[row["id"], pull["number"], each] for each in ("reviews", "lines", "comments")
        )
        state = "clean"
        if pull["state"] != "open":
            state = "unknown"
        elif not bare.merged_tree(pull["base"]["sha"], pull["head"]["sha"]):
            state = "dirty"
        elif row["id"] in self._guarded and not any(each["state"] == "APPROVED" for each in reviews):
            state = "blocked"
        merging = {"mergeable": None if state == "unknown" else state != "dirty", "mergeable_state": state}
        counts = {"comments": len(comments), "review_comments": len(lines)}
        return merging | counts | {"merged": pull["merged_at"] is not None} | pull

    def _merge(self, row, pull, wanted, user):
        if not pull["mergeable"] or pull["draft"]:
            raise Refused(405, "Pull Request is not mergeable")
        if wanted["sha"] != pull["head"]["sha"]:
            raise Refused(409, "Head branch was modified. Review and try the merge again.")
        if pull["mergeable_state"] == "blocked" and self._permission(row, user) != "admin":
            raise Refused(405, "At least 1 approving review is required by reviewers with write access.")
        squash = wanted["merge_method"] == "squash"
        bare, message = self._bare[row["id"]], None
        if squash:
            commits = bare.git("log", "--format=%B", f"{pull['base']['sha']}..{pull['head']['sha']}")
            message = "\n\n".join(wanted.get(each, commits) for each in ("commit_title", "commit_message"))
        made = bare.merge(pull["base"]["ref"], pull["head"]["ref"], squash=squash, message=message)
        self.merge(row["full_name"], pull["number"])
        return {"sha": made, "merged": True}

    def _permission(self, row, user):
        return "admin" if row["full_name"].startswith(f"{user}/") else self._access.get((row["id"], user), "read")

    def _open(self, repository, asked):
        head, base, title, body = (asked.json[each] for each in ("head", "base", "title", "body"))
        assert (0 < len(title) <= 256, len(body) <= 65536) == (True, True)
        for side in ("base", "head"):
            if self.head(repository, asked.json[side]) is None:
                raise _invalid(field=side, code="invalid")
        for each in self.pull_requests(repository):
            is_own = each["head"]["repo"] is each["base"]["repo"]
            if is_own and (each["state"], each["head"]["ref"], each["base"]["ref"]) == ("open", head, base):
                raise _invalid(code="custom", message=f"A pull request already exists for {head}.")
        if not self.bare(repository).git("rev-list", f"refs/heads/{base}..refs/heads/{head}"):
            raise _invalid(code="custom", message=f"No commits between {base} and {head}")
        self.change(repository, self.pull_request(repository, head, base=base), title=title, body=body)
        return self.pull_requests(repository)[-1]

    def _paged(self, rows, path, query):
        size, page = min(int(query.get("per_page", 30)), self.page_max), int(query.get("page", 1))
        link = f'<{self.url}{API}{path}?{urlencode(query | {"page": page + 1})}>; rel="next"'
        return rows[(page - 1) * size : page * size], {"Link": link} if len(rows) > page * size else {}


@pytest.fixture
def github(serve, tmp_path):
    openapi.description()
    server = GitHub(serve, tmp_path / "github.git")
    yield server
    assert server.violations == [], server.violations


def _invalid(**error):
    return Refused(422, "Validation Failed", {"resource": "PullRequest", **error})
