"""A bare repository in a folder, with what people do to one on a forge, and git's own way of serving it over HTTP."""

import os
import re
import subprocess
import tempfile
from contextlib import suppress
from email.parser import BytesHeaderParser

from .servers import answer

_PERSON = {f"GIT_{who}_{what}": "person" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}


class Bare:
    def __init__(self, folder, default_branch="main"):
        self.folder, self.default_branch = folder, default_branch
        folder.mkdir(parents=True)
        self.git("init", "--quiet", "--bare", "--template=", f"--initial-branch={default_branch}")

    def git(self, *arguments, input=b"", **variables):
        return self._run(arguments, input, GIT_DIR=str(self.folder), **variables).decode().strip()

    def head(self, branch=None):
        return self.git("for-each-ref", "--format=%(objectname)", f"refs/heads/{branch or self.default_branch}") or None

    def branch(self, name, start=None):
        self.git("update-ref", f"refs/heads/{name}", self.head(start))

    def delete(self, branch):
        self.git("update-ref", "-d", f"refs/heads/{branch}")

    def commit(self, files=None, *, branch=None, new_branch=None, also=None, message=None, **variables):
        """Writes `files` (path to text; by default some new file). `also` names a second parent."""
        parents = list(filter(None, [self.head(branch), also and self.head(also)]))
        with tempfile.TemporaryDirectory() as scratch:
            index = {"GIT_INDEX_FILE": f"{scratch}/index"}
            self.git("read-tree", *(parents[:1] or ["--empty"]), **index)
            for path, text in ({os.urandom(4).hex(): "text\n"} if files is None else files).items():
                blob = self.git("hash-object", "-w", "--stdin", input=text.encode())
                self.git("update-index", "--add", "--cacheinfo", "100644", blob, path, **index)
            tree = self.git("write-tree", **index)
        message = message or os.urandom(8).hex()
        made = self.git("commit-tree", "-m", message, *(f"-p{each}" for each in parents), tree, **variables)
        self.git("update-ref", f"refs/heads/{new_branch or branch or self.default_branch}", made)
        return made

    def merged_tree(self, base, head):
        """None if the two conflict."""
        with suppress(subprocess.CalledProcessError):
            return self.git("merge-tree", "--write-tree", base, head)
        return None

    def merge(self, base, branch, *, squash=False, message=None):
        old, head = self.head(base), self.head(branch)
        parents = [f"-p{old}"] if squash else [f"-p{old}", f"-p{head}"]
        made = self.git("commit-tree", "-m", message or f"Merge {branch}", *parents, self.merged_tree(old, head))
        self.git("update-ref", f"refs/heads/{base}", made, old)
        return made

    def serve(self, handler):
        """A behaviour for `serve`. Whoever gets this far may fetch and push."""
        path, query = re.search(r"/(info/refs|git-[a-z]+-pack)\??(.*)", handler.path).groups()
        headers = ("Content-Type", "Content-Encoding", "Git-Protocol")
        content_type, encoding, protocol = (handler.headers.get(each, "") for each in headers)
        asked = {"REQUEST_METHOD": handler.command, "PATH_TRANSLATED": f"{self.folder}/{path}", "QUERY_STRING": query}
        asked |= {"CONTENT_TYPE": content_type, "HTTP_CONTENT_ENCODING": encoding, "GIT_PROTOCOL": protocol}
        reply = self._run(["http-backend"], handler.asked.body, GIT_HTTP_EXPORT_ALL="", REMOTE_USER="any", **asked)
        head, _, body = reply.partition(b"\r\n\r\n")
        found = BytesHeaderParser().parsebytes(head)
        answer(body, int(found.get("Status", "200")[:3]), Content_Type=found["Content-Type"])(handler)

    def _run(self, arguments, input, **variables):
        env = {"PATH": os.environ["PATH"], **_PERSON, **variables}
        return subprocess.run(["git", *arguments], input=input, env=env, capture_output=True, check=True).stdout
