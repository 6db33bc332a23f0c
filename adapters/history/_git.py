import os
import tempfile
from datetime import UTC, datetime
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from wipgate.policy._history import Commit, History, merged_branches, repository_of, with_landings
from wipgate.policy._names import branch_problem, checked, repository_name
from wipgate.policy._refusal import shown

from .._errors import InputError, accepted
from .._files.paths import File
from .._system.git import OFFLINE, git
from ._rows import history_of

SECONDS_MAX = 600

_LOCAL, _ORIGIN = "refs/heads/", "refs/remotes/origin/"
# Checking a signature would run the program that the repository names for it.
_LOG = ("log", "--no-show-signature", "--no-notes", "--no-patch", "--encoding=UTF-8", "--format=%H,%P,%at,%ct,%s")


def from_git(folder: File, *, repository: str | None = None, branch: str | None = None) -> History:
    """Read a clone's merged branches as tasks, each from its first commit to its merge.

    Work that was squashed, rebased or pushed directly is not seen. Nothing is fetched.

    Args:
        folder: A git repository, or a folder in one.
        repository: The `owner/name` to count the tasks under. By default the origin's URL gives it.
        branch: The branch that work is merged into, if not the default one.

    Raises:
        InputError: git cannot read the folder (`git_unreadable`), the branch is missing (`unknown_branch`), or it
            has no usable merge (`history_empty`, `history_unusable`).

    Example:
        >>> from wipgate.policy.history import advise
        >>> advice = advise(from_git(".", branch="main"))  # doctest: +SKIP
    """
    path = Path(folder).absolute()
    if repository is not None:
        repository = accepted(repository_name(repository))
    if branch is not None:
        accepted(checked("branch", branch, branch_problem(branch)))
    if not os.path.isdir(path):
        raise InputError("git_unreadable", f"{path} is not a folder. Name a git repository, or a folder in one.")
    bare, shallow = _ask(path, "rev-parse", "--is-bare-repository", "--is-shallow-repository").split()
    ref, tip = _find_branch(path, branch, bare=bare == "true")
    commits, until = _commits(path, tip), datetime.now(UTC)
    merges = merged_branches(
        commits,
        tip,
        branch=ref.removeprefix(_LOCAL).removeprefix(_ORIGIN),
        repository=repository or repository_of(_ask(path, "config", "--get", "remote.origin.url", may_lack=True)),
        shallow=shallow == "true",
        until=until,
    )
    hint = "This clone is shallow: run git fetch --unshallow, or" if shallow == "true" else "Name another branch, or"
    history = history_of(
        merges.rows,
        source=f"the branch {ref.removeprefix(_LOCAL).removeprefix('refs/remotes/')} of {path}",
        until=until,
        sees_integration=False,
        blind_spots=merges.blind_spots,
        if_empty=f"No merge is among its commits ({len(commits):,}), and work that came by squash, rebase or direct "
        f"push is unseen. {hint} read its pull requests from the forge.",
    )
    return with_landings(history, merges.landings)


def _find_branch(folder: Path, branch: str | None, *, bare: bool) -> tuple[str, str]:
    """Its full name and its tip. What a working tree has checked out is the last guess: it may be any feature."""
    if branch is not None:
        wanted = [_LOCAL + branch, _ORIGIN + branch, f"refs/remotes/{branch}"]
    else:
        head = _ask(folder, "symbolic-ref", "--quiet", "HEAD", may_lack=True).split()
        usual = [place + name for name in ("main", "master") for place in (_LOCAL, _ORIGIN)]
        wanted = [*(head if bare else ()), f"{_ORIGIN}HEAD", *usual, *head]
    listed = _ask(folder, "for-each-ref", "--format=%(refname) %(objectname) %(symref)", *wanted)
    found = {name: (target or name, tip) for name, tip, target in _fields(listed)}
    for name in wanted:
        if name in found:
            return found[name]
    if branch is not None:
        raise InputError("unknown_branch", f"{folder} has no branch {shown(branch)}.")
    if tip := _ask(folder, "rev-parse", "--quiet", "--verify", "HEAD", may_lack=True):
        return "HEAD", tip
    raise InputError("history_empty", f"There is no history in {folder}: its default branch has no commit.")


def _fields(listed: str) -> list[list[str]]:
    return [[*line.split(" "), ""][:3] for line in listed.split("\n") if line]


def _commits(folder: Path, tip: str) -> dict[str, Commit]:
    # The log goes through a file of our own, since captured output is cut at a bound.
    with tempfile.NamedTemporaryFile(prefix="wipgate-log-") as log:
        _ask(folder, *_LOG, f"--output={log.name}", tip, "--")
        commits = dict(_commit(line.decode(errors="replace")) for line in log)
    if tip not in commits or any(parent not in commits for each in commits.values() for parent in each.parents):
        raise InputError("git_unreadable", f"{folder}: git gave only a part of its log. Check it with git fsck.")
    if _has_loop(commits):
        raise InputError("git_unreadable", f"{folder}: a commit is its own ancestor. Check git replace --list.")
    return commits


def _has_loop(commits: dict[str, Commit]) -> bool:
    """A graft can make one."""
    try:
        TopologicalSorter({id: commit.parents for id, commit in commits.items()}).prepare()
    except CycleError:
        return True
    return False


def _commit(line: str) -> tuple[str, Commit]:
    try:
        id, listed, authored, committed, subject = line.split(",", 4)
    except ValueError:
        raise InputError("git_unreadable", f"git's log has a line that is no commit: {shown(line)}.") from None
    parents = tuple(listed.split())
    return id, Commit(parents, _seconds(authored), _seconds(committed), subject.strip() if len(parents) > 1 else "")


def _seconds(text: str) -> int | None:
    return int(text) if text.isdecimal() and len(text) < 100 else None


def _ask(folder: Path, *arguments: str, may_lack: bool = False) -> str:
    """With `may_lack`, git's status 1 means that there is no such thing."""
    done = git(
        folder,
        arguments,
        seconds=SECONDS_MAX,
        # The setting keeps git from a bare repository that it finds by itself. This one was named.
        settings={"safe.bareRepository": "all"} if os.path.isfile(folder / "HEAD") else None,
        variables=OFFLINE | {"GIT_CEILING_DIRECTORIES": ""},
    )
    if done.status == 0 or (may_lack and done.status == 1):
        return os.fsdecode(done.out).strip()
    said = done.err.decode(errors="replace").splitlines()
    cause = next((line for line in said if line.startswith("fatal:")), done.last_words)
    cause = cause or f"it gave no answer in {SECONDS_MAX} seconds"
    raise InputError("git_unreadable", f"{folder}: git cannot read it: {cause}")
