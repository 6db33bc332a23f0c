"""One bare repository of the mirror. Only a commit id from the forge reaches git, never a branch's name."""

import shutil
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from .._errors import WipgateError
from .._forge.client import ApiForge
from .._system.git import git

BRANCH = "current"
REF = f"refs/heads/{BRANCH}"

# An export has the commit's bytes, whatever its .gitattributes ask for.
_ATTRIBUTES = "* -filter -text -ident -working-tree-encoding\n"
# What a killed git leaves. A lock would block every later fetch, and cut-off packs would fill the disk.
_LITTER = ("*.lock", "refs/heads/*.lock", "objects/pack/tmp_*")


def fetch(bare: Path, forge: ApiForge, repository: str, commit: str, deadline: float) -> str:
    """The commit that the repository resolves afterwards. The caller holds its lock."""
    if not bare.exists():
        _create(bare, commit, deadline)
    for pattern in _LITTER:
        for path in bare.glob(pattern):
            path.unlink(missing_ok=True)
    remote = forge.remote_named(repository)
    options = ["--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules"]
    fetching = ["fetch", *options, remote.url, f"+{commit}:{REF}"]
    _git(bare, fetching, deadline, remote.settings, remote.variables, redacted=forge.redacted)
    return _git(bare, ["rev-parse", "--verify", f"{REF}^{{commit}}"], deadline)


def export(bare: Path, commit: str, scratch: Path, deadline: float) -> Path:
    """A symbolic link becomes a plain file that holds its target, so nothing in the export leads out of it."""
    tree = scratch / "tree"
    tree.mkdir()
    settings = {"core.symlinks": "false", "core.autocrlf": "false", "core.sparseCheckout": "false"}
    variables = {"GIT_WORK_TREE": str(tree), "GIT_INDEX_FILE": str(scratch / "index")}
    _git(bare, ["read-tree", "--reset", "-u", "--no-recurse-submodules", commit], deadline, settings, variables)
    return tree


def _create(bare: Path, commit: str, deadline: float) -> None:
    """It gets its name only when it is whole."""
    draft = bare.with_suffix(".draft")
    shutil.rmtree(draft, ignore_errors=True)
    (draft / "info").mkdir(parents=True)
    (draft / "info" / "attributes").write_text(_ATTRIBUTES)
    hashed = f"--object-format={'sha256' if len(commit) == 64 else 'sha1'}"
    _git(draft, ["init", "--quiet", "--bare", "--template=", f"--initial-branch={BRANCH}", hashed], deadline)
    draft.rename(bare)


def _git(
    bare: Path,
    arguments: Sequence[str],
    deadline: float,
    settings: Mapping[str, str] | None = None,
    variables: Mapping[str, str] | None = None,
    *,
    redacted: Callable[[str], str] = str,
) -> str:
    variables = {"GIT_DIR": str(bare), **(variables or {})}
    done = git(
        bare, arguments, seconds=deadline - time.monotonic(), settings=settings, variables=variables, guarded=True
    )
    if done.status == 0:
        return done.out.decode(errors="replace").strip()
    if time.monotonic() >= deadline:
        raise WipgateError("deadline", f"git {arguments[0]} was ended at the deadline.")
    raise WipgateError("git_failed", f"git {arguments[0]} failed: {redacted(done.last_words)}")
