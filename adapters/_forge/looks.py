"""Landing's look at a repository, for each kind of forge."""

from .client import ApiForge
from .gitea_landing import GiteaLanding
from .github import GitHub
from .github_landing import GitHubLanding
from .landing import LandingLook
from .pulls import PullRequests


def landing_look(
    forge: ApiForge, repository: str, deadline: float, requests: PullRequests | None = None
) -> LandingLook:
    """What `requests` has read is not read again."""
    kind = GitHubLanding if isinstance(forge, GitHub) else GiteaLanding
    return kind(forge, repository, requests or forge.pull_requests(repository, deadline), deadline)
