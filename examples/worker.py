"""The factory's worker, which `wipgate work` runs in the task's checkout. A coding agent would take its place.

It reads its brief and feedback from the job's folder, and writes its result there. It never opens the store.
"""

import ast
import json
import os
import subprocess
import sys
from pathlib import Path

MODULE = '''"""The greeting of {task}."""


def greet():
    return "{greeting} from {task}"
'''


def git(folder: Path, *arguments: str) -> str:
    """Run git, free of the user's own settings, such as hooks and signing."""
    command = ["git", "-c", "user.name=factory", "-c", "user.email=factory@example.invalid", *arguments]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    environment |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    return subprocess.check_output(command, cwd=folder, env=environment, text=True).strip()


def told(name: str) -> str:
    return Path(os.environ["WIPGATE_JOB_DIR"], name).read_text()


def develop(module: Path) -> tuple[bool, str]:
    brief, feedback = told("brief"), told("feedback")
    if brief == "Crash always." or (brief == "Crash once." and not feedback):
        sys.exit(1)
    slips = brief == "Slip once." and "Hlelo" not in feedback
    module.write_text(MODULE.format(task=module.stem, greeting="Hlelo" if slips else "Hello"))
    git(Path.cwd(), "add", module.name)
    return True, git(Path.cwd(), "commit", "--allow-empty", "--message", f"Do {module.stem}")


def review(module: Path) -> tuple[bool, str]:
    summary = ast.get_docstring(ast.parse(module.read_text()))
    return summary is not None, f"its docstring is {summary!r}"


def test(module: Path) -> tuple[bool, str]:
    names = {}
    exec(module.read_text(), names)
    greeting = names["greet"]()
    return greeting == f"Hello from {module.stem}", f"greet() gives {greeting!r}"


def release(module: Path) -> tuple[bool, str]:
    commits = git(Path.cwd(), "log", "--oneline", "main..", "--", module.name)
    return bool(commits), commits


if __name__ == "__main__":
    work = {"developer": develop, "reviewer": review, "tester": test, "release": release}[os.environ["WIPGATE_ROLE"]]
    passed, findings = work(Path(f"{os.environ['WIPGATE_TASK']}.py"))
    result = {"verdict": "pass" if passed else "blocking", "report": findings}
    Path(os.environ["WIPGATE_RESULT"]).write_text(json.dumps(result))
