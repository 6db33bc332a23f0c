"""The looks at a repository's requests and at its issues, for each kind of forge."""

from .client import ApiForge
from .gitea_issues import GiteaIssues
from .gitea_landing import GiteaLanding
from .github import GitHub
from .github_issues import GitHubIssues
from .github_landing import GitHubLanding
from .issues import IssueLook
from .landing import LandingLook


def landing_look(forge: ApiForge, repository: str, deadline: float) -> LandingLook:
    kind = GitHubLanding if isinstance(forge, GitHub) else GiteaLanding
    return kind(forge, repository, forge.pull_requests(repository, deadline), deadline)


def issue_look(forge: ApiForge, repository: str, deadline: float) -> IssueLook:
    kind = GitHubIssues if isinstance(forge, GitHub) else GiteaIssues
    return kind(forge, repository, landing_look(forge, repository, deadline), deadline)
