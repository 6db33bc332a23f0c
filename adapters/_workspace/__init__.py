"""One bare copy of each repository, and a workspace for each task. Nothing here knows a store or a forge's API."""

from .bare import BareCopy
from .git import check_git
from .remote import LockedOut, Remote, RemoteAway, RemoteRefused
from .workspace import Workspace

__all__ = ["BareCopy", "LockedOut", "Remote", "RemoteAway", "RemoteRefused", "Workspace", "check_git"]
