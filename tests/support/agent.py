"""A scripted agent, run as a program in a workspace. It knows only what wipgate has put in its job's folder.

Its brief is made by `brief`. Each run adds its task and its feedback to the file that is named as its argument.
"""

import json
import os
import re
import signal
import sys
from pathlib import Path

_MARKERS = re.compile(r"(?m)^(?:<{7} .*|={7}|>{7} .*)\n")


def brief(title, files, mends=None):
    return f"{title}\n\n{script(files, mends)}"


def script(files, mends=None, *, asks=None, hangs=None):
    """It writes `files` at first. `mends` has, for words that its feedback may hold, the files to write then.

    It `asks` that question until it can mend. If it `hangs`, it writes its process id to that file, and never ends.
    """
    return json.dumps({"files": files, "mends": mends or {}, "asks": asks, "hangs": hangs})


def command(runs):
    return [sys.executable, "-I", "-S", __file__, str(runs)]


def runs_in(path):
    """The task and the feedback of each run."""
    return [tuple(json.loads(line)) for line in path.read_text().splitlines()] if path.exists() else []


def _write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def _work(folder, runs):
    plan = json.loads((folder / "brief").read_text().splitlines()[-1])
    feedback = (folder / "feedback").read_text()
    with open(runs, "a") as log:
        log.write(json.dumps([os.environ["WIPGATE_TASK"], feedback]) + "\n")
    if plan["hangs"]:
        Path(plan["hangs"]).write_text(str(os.getpid()))
        signal.pause()
    if plan["asks"] and not any(words in feedback for words in plan["mends"]):
        return _report("blocking", plan["asks"])
    is_published = Path(".git/refs/remotes/origin", os.environ["WIPGATE_BRANCH"]).exists()
    if not is_published:
        _write(plan["files"])
    for name in plan["files"]:
        if name in feedback:
            _write({name: _MARKERS.sub("", Path(name).read_text())})
    for words, files in plan["mends"].items():
        if words in feedback:
            _write(files)
    return _report("pass", "Mended." if is_published else "Done.")


def _report(verdict, text):
    Path(os.environ["WIPGATE_RESULT"]).write_text(json.dumps({"verdict": verdict, "report": text}))


if __name__ == "__main__":
    _work(Path(os.environ["WIPGATE_JOB_DIR"]), sys.argv[1])
