"""What a caller says of workspaces."""

from collections.abc import Sequence

from attrs import field, frozen

from wipgate.policy._names import several

from ..._files.paths import File


def _names(names: Sequence[str]) -> tuple[str, ...]:
    return several(names)


@frozen
class Workspaces:
    """For `Gate.job`: give each task a workspace, and publish its work, up to an open pull request.

    Attributes:
        forge_base: The forge's web address or, for plain git, a folder or what git takes as an address.
        forge: `github`, `gitea` or `git`. By default `github` for github.com, and else `gitea`.
        token_file: A file with its token; else `WIPGATE_FORGE_TOKEN`, or on GitHub that of `gh`.
        root: Where the workspaces are kept; by default in the user's data folder, apart for each store.
        bases: Branches to which nothing is ever published, as it is not to the default branch.
    """

    forge_base: str
    forge: str | None = field(default=None, kw_only=True)
    token_file: File | None = field(default=None, kw_only=True)
    root: File | None = field(default=None, kw_only=True)
    bases: tuple[str, ...] = field(default=(), kw_only=True, converter=_names)
