"""Reading how a workspace's files differ from what the forge has."""

from collections.abc import Sequence

from wipgate.policy._workspace import FILE_BYTES_MAX, dropped

from .git import Git

_MARKER = "^(<{7}|>{7})( |\r?$)"
_NAMES_AT_ONCE = 200


def new_files(git: Git, tree: str, known: Sequence[str]) -> tuple[str, ...]:
    """A file that has only moved is not new."""
    return _in_all([git.changed(each, tree, "-M100%", "--diff-filter=A") for each in known])


def big_files(git: Git, tree: str, known: Sequence[str]) -> tuple[str, ...]:
    big = _big(git, tree)
    return tuple(sorted(big.difference(*(_big(git, each) for each in known if big))))


def has_fit_history(git: Git, heads: Sequence[str], tree: str, known: Sequence[str]) -> bool:
    """Whether the new commits hold no big file but those of `tree`."""
    options = ("--objects", "--quiet", f"--filter=blob:limit={FILE_BYTES_MAX + 1}", "--filter-print-omitted")
    omitted = set(git("rev-list", *options, *heads, "--not", *known).split())
    return not omitted or omitted <= set(git("rev-list", *options, tree).split())


def more_markers(git: Git, tree: str, known: Sequence[str]) -> dict[str, int]:
    names = _in_all([git.changed(each, tree, "-M100%", "--diff-filter=AMT") for each in known])
    now = _markers(git, tree, names)
    before = [_markers(git, each, list(now)) for each in known]
    return {name: count - max(each.get(name, 0) for each in before) for name, count in now.items()}


def dropped_files(git: Git, rewrite: str, line: str) -> tuple[str, ...]:
    merged = git.merge(rewrite, line)
    return dropped(git.changed(rewrite, merged.tree), merged.conflicts)


def lfs_attributes(git: Git, tree: str) -> tuple[str, ...]:
    pattern = "^[^#]*[[:space:]]filter=lfs([[:space:]]|$)"
    found = git.names("grep", "--no-color", "-lzE", pattern, tree, "--", ":(glob)**/.gitattributes", ok=(0, 1))
    return tuple(name.partition(":")[2] for name in found)


def _in_all(lists: Sequence[Sequence[str]]) -> tuple[str, ...]:
    return tuple(sorted(set(lists[0]).intersection(*lists[1:])))


def _big(git: Git, tree: str) -> set[str]:
    entries = (entry.partition("\t") for entry in git.names("ls-tree", "-r", "-l", "-z", tree))
    return {name for facts, _, name in entries if (size := facts.split()[3]).isdecimal() and int(size) > FILE_BYTES_MAX}


def _markers(git: Git, tree: str, names: Sequence[str]) -> dict[str, int]:
    counts = {}
    for start in range(0, len(names), _NAMES_AT_ONCE):
        paths = [f":(literal){name}" for name in names[start : start + _NAMES_AT_ONCE]]
        # Each is "TREE:NAME\0COUNT\n".
        rest = git("grep", "--no-color", "-czIE", _MARKER, tree, "--", *paths, ok=(0, 1))
        while rest:
            name, _, rest = rest.partition("\0")
            count, _, rest = rest.partition("\n")
            counts[name.partition(":")[2]] = int(count)
    return counts
