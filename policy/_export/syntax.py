"""Names, commands, branch patterns and times in the syntax of Actions."""

import hashlib
import re
import shlex
from collections.abc import Iterator, Sequence

from .._config import Trigger
from .._names import branch_problem
from .._refusal import shown

# Actions evaluates this in any value, quoted or not.
EXPRESSION = "${{"
# What Werkator runs for a build that names no command.
WERKATOR_COMMAND = "./gradlew --console=plain --no-daemon test"

_SAFE_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]*")
_TIME = re.compile(r"([01][0-9]|2[0-3]|\?\?):([0-5][0-9])")


def safe_name(name: str) -> str:
    """For a file and a concurrency group. It depends on this name alone, so a new definition renames no other."""
    if _SAFE_NAME.fullmatch(name):
        return name
    words = re.findall(r"[A-Za-z0-9]+", name) or ["build"]
    return "-".join([*words, hashlib.sha256(name.encode()).hexdigest()[:6]])


def inert(text: str) -> str:
    """For a title or a comment: one printable line with no expression."""
    printable = "".join(each if each.isprintable() else each.encode("unicode_escape").decode() for each in text)
    return printable.replace(EXPRESSION, "$ {{")


def script(command: str) -> str:
    """The same command to a shell. Each `${{` is split over two quoted parts, which only the shell joins."""
    if EXPRESSION not in command:
        return command
    return "eval " + shlex.quote(command).replace(EXPRESSION, "$''{{")


def trigger_problems(trigger: Trigger) -> Iterator[tuple[str, str]]:
    """What no workflow can say, each with its place in the trigger."""
    for index, pattern in enumerate(trigger.branches):
        sample = pattern.removeprefix("!").replace("*", "x")
        if branch_problem(sample) or sample.startswith("/") or sample.endswith(("/", ".")):
            yield f"branches[{index}]", f"{shown(pattern)} can match no branch that git allows; the one wildcard is *"
        elif EXPRESSION in pattern:
            yield f"branches[{index}]", f"{shown(pattern)} would be read as an expression; write * for the $"
    for index, time in enumerate(trigger.at_times):
        if not _TIME.fullmatch(time):
            yield f"atTimes[{index}]", f"must be HH:MM in UTC, or ??:MM for every hour, not {shown(time)}"


def branch_filter(patterns: Sequence[str]) -> list[str]:
    """In a definition an exclusion always wins; in Actions the last match does. So exclusions go last."""
    included = [_glob(each) for each in patterns if not each.startswith("!")]
    excluded = ["!" + _glob(each[1:]) for each in patterns if each.startswith("!")]
    return list(dict.fromkeys((included or ["**"]) + excluded))


def crons(times: Sequence[str]) -> list[str]:
    slots = (time.split(":") for time in dict.fromkeys(times))
    return [f"{int(minute)} {'*' if hour == '??' else int(hour)} * * *" for hour, minute in slots]


def _glob(pattern: str) -> str:
    # Git allows no ?, [ or \ in a branch, which leaves two special characters.
    literal = re.sub(r"\+|^!", r"\\\g<0>", pattern)
    # Actions reads **/ as "any folders, or none". A third star keeps the slash required.
    return re.sub(r"\*+", "**", literal).replace("**/", "***/")
