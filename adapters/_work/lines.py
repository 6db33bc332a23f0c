"""What `work` prints as it goes."""

from collections import Counter

from wipgate.policy._landing import Merge, PostReport, UpdateBranch
from wipgate.policy._queue import Idleness, TroubleCause
from wipgate.policy._sync import Followed, IssueNews
from wipgate.policy._tasks import Effect, JobOutcome, Link, Phase, Step

from .._gate.forge.news import Acted, Published
from .._gate.running.runner import Ran
from .._messages.events import describe_blocking
from .._messages.issues import describe_issue
from .._messages.tasks import describe_followed
from .._messages.text import duration, plural
from .companions import Counts, SyncFailed
from .loop import Died, Needs, Summary, Unread
from .record import Troubles
from .wrapper import Ended, Order, Outage, Started

_EFFECTS = {Effect.PUSH: "its push", Effect.REQUEST: "its pull request", Effect.REMOVE: "the removal of its workspace"}
_ACTIONS: dict[type, str] = {
    UpdateBranch: "merged the base into its branch",
    Merge: "merged",
    PostReport: "report posted",
}


def describe_news(news: object) -> str:
    match news:
        case Started(step, attempt):
            in_round = f", round {step.correction}" if step.correction else ""
            again = f", attempt {attempt}" if attempt > 1 else ""
            return f"{step.task}: {step.role} started as {step.dispatch}{in_round}{again}"
        case Ended(step, ran, seconds):
            return describe_end(step, ran, f" after {duration(seconds)}")
        case Published():
            return describe_published(news)
        case Died(Started(step)):
            return f"{step.task}: the wrapper of {step.dispatch} has died"
        case Outage(error):
            return "the store answers again" if error is None else f"{error} Trying on."
        case Troubles(TroubleCause.NOTIFIER, messages):
            failing = (f"no alert reaches {name}. {problem} They are kept." for name, problem in messages.items())
            return " ".join(failing) or "alerts arrive again"
        case Troubles(_, messages):
            waits = "No job starts until there is room."
            return " ".join([*messages.values(), waits]) if messages else "there is room for jobs again"
        case Unread(count):
            return f"{plural(count, 'line')} left out, since nobody was reading; wipgate log has what happened"
        case Needs(connections):
            return f"this needs up to {connections:,} connections; on a smaller pool it stalls, so run fewer jobs there"
        case Followed():
            return describe_followed(news, dry_run=False)
        case IssueNews():
            return describe_issue(news)
        case Acted(task, action):
            return f"{task}: {_ACTIONS[type(action)]}"
        case SyncFailed(problem):
            return f"sync: {problem}"
        case Counts(states):
            return ", ".join(f"{count:,} {state}" for state, count in states.items())
        case Order.DRAIN:
            return "starting no further job, and letting those that run finish; a second signal stops them"
    return "stopping the jobs that run"


def describe_end(step: Step, ran: Ran, after: str = "") -> str:
    status = f" (exit {ran.exit_status})" if ran.outcome is JobOutcome.FAILED and ran.exit_status else ""
    task = ran.task
    fate = f"; closed as {task.outcome}" if task.outcome else ""
    if task.phase is Phase.EXCEPTION and not task.outcome:
        fate = "; it needs a person"
    problem = f". {ran.problem}" if ran.problem else ""
    denied = f" (denied tools: {', '.join(ran.denied)})" if ran.denied else ""
    did = describe_blocking(str(step.role)) if ran.blocks else ran.outcome.replace("_", " ")
    return f"{step.task}: {step.role} {did}{status}{after}{fate}{problem}{denied}"


def describe_published(news: Published) -> str:
    task, link = news.task, news.task.link or Link()
    if news.problem:
        fate = "refused, so it needs a person" if news.refused else "not done yet"
        return f"{task.name}: {_EFFECTS[news.effect]} is {fate}. {news.problem}"
    if news.effect is Effect.PUSH:
        return f"{task.name}: pushed to {link.branch}"
    if news.effect is Effect.REQUEST:
        what = f"pull request {link.pull_request} is open" if link.pull_request else "put up for a merge"
        return f"{task.name}: {what}"
    kept = any(life.workspace and life.workspace.kept for life in task.lives)
    return f"{task.name}: workspace removed{'; wipgate show has the work that was kept' if kept else ''}"


def describe_summary(done: Summary) -> str:
    outcomes = done.outcomes - Counter({JobOutcome.SUCCEEDED: done.blocking})
    counts = [f"{count:,} {outcome.replace('_', ' ')}" for outcome, count in sorted(outcomes.items())]
    counts += [f"{done.blocking:,} with a blocking verdict"] if done.blocking else []
    why = {Idleness.TROUBLED: " Something needs a person: see wipgate status.", Idleness.WAITING: " Tasks still wait."}
    return f"Done: {', '.join(counts) or 'no job'}.{why.get(done.idleness, '') if done.idleness else ''}"
