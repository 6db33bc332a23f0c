"""A repository elsewhere, as git reaches it."""

from collections.abc import Callable, Mapping

from attrs import field, frozen


@frozen
class Remote:
    """`settings` and `variables` sign in, and so are for no git that heeds a workspace.

    `redacted` takes the token out of what git has said.
    """

    url: str
    settings: Mapping[str, str] = field(factory=dict, repr=False)
    variables: Mapping[str, str] = field(factory=dict, repr=False)
    redacted: Callable[[str], str] = field(default=str, repr=False, eq=False)
