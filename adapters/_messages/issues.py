"""Issues and questions in words."""

from wipgate.policy._sync import IssueChange, IssueNews

_CHANGES = {
    IssueChange.ADMITTED: "admitted",
    IssueChange.EDITED: "given its issue's new text",
    IssueChange.ABANDONED: "closed as abandoned",
    IssueChange.NOT_ADMITTED: "not admitted",
    IssueChange.ASKED: "waiting for an answer; its question is posted",
    IssueChange.ANSWERED: "retried with the answer to its question",
}


def describe_issue(news: IssueNews, *, dry_run: bool = False) -> str:
    if news.change is None:
        return f"{news.task}: {news.problem}"
    would = "would be " if dry_run and news.change is not IssueChange.NOT_ADMITTED else ""
    return f"{news.task}: {would}{_CHANGES[news.change]}{f'. {news.detail}' if news.detail else ''}"
