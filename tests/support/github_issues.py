"""Issues for the scripted GitHub, with the events and revisions that the real one keeps.

Its clock moves on by a second with each thing that a person does, and starts a day ago.
"""

import itertools
import time
from datetime import UTC, datetime

from tests.support.github import URL, page, rest_page


def _actor(login):
    return {"login": login.removesuffix("[bot]"), "type": "Bot" if login.endswith("[bot]") else "User"}


class GitHubIssues:
    def __init__(self, github):
        self.github = github
        self.issues, self.events, self.edits = {}, {}, {}
        self._seconds = itertools.count(int(time.time()) - 86400)
        github.operations |= {"IssueHistory": self._history, "IssueEdits": self._edits}
        github.routes |= {
            ("GET", "issues"): self._list,
            ("GET", r"issues/(\d+)"): self._get,
            ("PATCH", r"issues/(\d+)"): self._patch,
        }

    def open(self, login, title, body=""):
        number, now = len(self.events) + 1, self._now()
        self.events[number], self.edits[number] = [], []
        self.issues[number] = {
            "number": number,
            "html_url": f"{URL}/issues/{number}",
            "state": "open",
            "title": title,
            "body": body or None,
            "user": _actor(login),
            "labels": [],
            "created_at": now,
            "updated_at": now,
            "closed_at": None,
        }
        return number

    def label(self, login, number, name):
        self.issues[number]["labels"].append({"name": name})
        self._happen(login, number, "LabeledEvent", id=f"LE_{next(self.github.ids)}", label={"name": name})

    def unlabel(self, login, number, name):
        self.issues[number]["labels"].remove({"name": name})
        self.issues[number]["updated_at"] = self._now()

    def edit(self, login, number, title=None, body=None, state=None):
        issue, edits = self.issues[number], self.edits[number]
        if title:
            self._happen(login, number, "RenamedTitleEvent", previousTitle=issue["title"], currentTitle=title)
            issue["title"] = title
        if body:
            if not edits:  # The first edit also records how it read before.
                edits.append(self._revision(issue["user"], issue["created_at"], issue["body"] or ""))
            issue |= {"body": body, "updated_at": self._now()}
            edits.insert(0, self._revision(_actor(login), issue["updated_at"], body))
        if state == "closed":
            now = datetime.now(UTC).isoformat(timespec="seconds")
            self._happen(login, number, "ClosedEvent", createdAt=now)
            issue |= {"state": state, "closed_at": now}
        elif state:
            issue |= {"state": state, "closed_at": None, "updated_at": self._now()}

    def _now(self):
        return datetime.fromtimestamp(next(self._seconds), UTC).isoformat().replace("+00:00", "Z")

    def _happen(self, login, number, kind, **fields):
        now = self.issues[number]["updated_at"] = self._now()
        self.events[number].append({"kind": kind, "createdAt": now, "actor": _actor(login)} | fields)

    def _revision(self, editor, at, text):
        return {"editedAt": at, "deletedAt": None, "diff": text, "editor": editor}

    def _list(self, parameters):
        issues = [x for x in self.issues.values() if x["state"] == parameters.get("state", "open")]
        if label := parameters.get("labels"):
            issues = [x for x in issues if {"name": label} in x["labels"]]
        return rest_page(issues[::-1], parameters)

    def _get(self, parameters, number):
        issue = self.issues.get(int(number))
        return (200, issue) if issue else (404, {"message": "Not Found"})

    def _patch(self, body, number):
        self.edit("owner", int(number), **body)
        return self._get({}, number)

    def _history(self, variables):
        number = variables["number"]
        issue, last = self.issues[number], next(iter(self.edits[number]), {})
        found = {
            "title": issue["title"],
            "body": issue["body"] or "",
            "author": issue["user"],
            "editor": last.get("editor"),
            "lastEditedAt": last.get("editedAt"),
            "timelineItems": page(self.events[number], variables.get("after")),
        }
        return {"repository": {"issue": found}}

    def _edits(self, variables):
        edits = page(self.edits[variables["number"]], variables.get("after"))
        return {"repository": {"issue": {"userContentEdits": edits}}}
