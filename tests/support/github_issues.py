"""The issues of the fake GitHub in `github.py`. They and the pull requests of a repository share their numbers."""

import re
from collections import defaultdict
from datetime import UTC, datetime


class Refused(Exception):
    def __init__(self, status, message, *errors, **headers):
        self.reply = (
            status,
            {"message": message} | ({"errors": list(errors), "documentation_url": ""} if errors else {}),
            headers,
        )


class Issues:
    """`graphql_errors` are added to each reply of GraphQL, whose time of the last edit is then null."""

    def __init__(self):
        self._items, self._labels, self.graphql_errors = defaultdict(dict), defaultdict(list), []
        # By an issue's node.
        self._events, self._blockers, self._edited, self._gone = defaultdict(list), defaultdict(list), {}, {}

    def new_label(self, repository, name):
        self._labels[self._row(repository)["id"]].append({"name": name})

    def issue(self, repository, user, title="Do it", body=""):
        issue = {"state": "open", "title": title, "body": body or None, "user": _account(user)}
        return self._numbered(self._row(repository), issue)["number"]

    def edit_issue(self, repository, number, user, **changes):
        self.change(repository, number, **changes)
        if "body" in changes:
            self._edited[self._item(repository, number)["node_id"]] = now()
        if "title" in changes:
            self._happen(repository, number, user, "renamed")

    def issue_state(self, repository, number):
        return self._item(repository, number)["state"]

    def delete_issue(self, repository, number):
        self._gone[self._item(repository, number)["node_id"]] = Refused(410, "This issue was deleted")

    def transfer_issue(self, repository, number, to):
        there = f"{self.url}/api/v3/repositories/{self._row(to)['id']}/issues/{self.issue(to, None)}"
        self._gone[self._item(repository, number)["node_id"]] = Refused(301, "Moved Permanently", Location=there)

    def label(self, repository, number, user, name):
        self._item(repository, number)["labels"].append({"name": name})
        self._happen(repository, number, user, "labeled", label={"name": name})

    def unlabel(self, repository, number, user, name):
        self._item(repository, number)["labels"].remove({"name": name})
        self._happen(repository, number, user, "unlabeled", label={"name": name})

    def block(self, repository, number, by_repository, by_number):
        self._blockers[self._item(repository, number)["node_id"]].append((self._row(by_repository), by_number))

    def _numbered(self, row, item):
        items = self._items[row["id"]]
        usual = {"node_id": f"I_{next(self._ids)}", "labels": [], "created_at": now(), "updated_at": now()}
        return items.setdefault(number := len(items) + 1, {"number": number} | usual | item)

    def _item(self, repository, number):
        return self._items[self._row(repository)["id"]][number]

    def _happen(self, repository, number, user, event, **more):
        row = {"id": next(self._ids), "event": event, "actor": _account(user), "created_at": now()} | more
        self._events[self._item(repository, number)["node_id"]].append(row)
        self.change(repository, number)

    def _close_named(self, repository, text):
        for named, number in re.findall(r"(?i)\bcloses (\S*)#(\d+)", text):
            self.change(named or repository, int(number), state="closed")

    def _of_issues(self, row, what, number, query):
        items = self._items[row["id"]]
        if what == "/labels":
            return self._labels[row["id"]]
        if what == "/issues":
            wanted = set(filter(None, query.get("labels", "").lower().split(",")))
            found = [
                self._as_issue(row, each)
                for each in list(items.values())
                if each["node_id"] not in self._gone and (row["has_issues"] or "head" in each)
                if query.get("state", "open") in ("all", each["state"])
                if wanted <= {label["name"].lower() for label in each["labels"]}
            ]
            return found if query.get("direction") == "asc" else found[::-1]
        if number not in items or not row["has_issues"]:
            raise Refused(404 if row["has_issues"] else 410, "Not Found")
        if (node := items[number]["node_id"]) in self._gone:
            raise self._gone[node]
        if what.endswith("/events"):
            return self._events[node]
        if what.endswith("/blocked_by"):
            return [self._as_issue(home, self._items[home["id"]][each]) for home, each in self._blockers[node]]
        return self._as_issue(row, items[number])

    def _as_issue(self, row, item):
        shown = {key: each for key, each in item.items() if key not in ("head", "base", "merged_at")}
        home = {"repository_url": f"{self.url}/api/v3/repos/{row['full_name']}"}
        return shown | home | ({"pull_request": {}} if "head" in item else {})

    def _graphql(self, asked):
        """It knows the one query that wipgate has."""
        assert re.search(r"edited: lastEditedAt\s+renamed: timelineItems\(last: 1,", asked["query"])
        node = asked["variables"]["id"]
        [issue] = (each for items in self._items.values() for each in items.values() if each["node_id"] == node)
        renames = [{"at": each["created_at"]} for each in self._events[node] if each["event"] == "renamed"]
        found = {"title": issue["title"], "body": issue["body"] or "", "made": issue["created_at"]}
        found |= {"edited": None if self.graphql_errors else self._edited.get(node), "renamed": {"nodes": renames[-1:]}}
        return {"data": {"node": found}} | ({"errors": self.graphql_errors} if self.graphql_errors else {})


def now():
    return f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"


def _account(user):
    return user and {"login": user, "type": "Bot" if user.endswith("[bot]") else "User"}
