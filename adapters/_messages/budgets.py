from decimal import Decimal

from wipgate.policy._budgets import BudgetUse
from wipgate.policy._config import Measure

from .text import plural

_NOUNS = {Measure.STARTS: "starts", Measure.JOBS: "jobs at once", Measure.COST: "cost", Measure.TOKENS: "tokens"}


def figure(amount: Decimal | int) -> str:
    """To hundredths, or to two digits where those would hide it. The JSON has it whole."""
    if isinstance(amount, int):
        return f"{amount:,}"
    whole = f"{amount:,f}"
    places = max(2, 1 - amount.adjusted()) if amount else 2
    return whole if len(whole.partition(".")[2]) <= places else f"{amount:,.{places}f}"


def money(amount: Decimal | float) -> str:
    """As `figure`, but never with fewer than two places."""
    exact = Decimal(str(amount))
    return f"{exact:,.2f}" if exact == round(exact, 2) else figure(exact)


def _measured(amount: Decimal | int) -> str:
    """A limit is mostly whole, and is then shown so."""
    return figure(int(amount)) if amount == int(amount) else money(amount)


def budget_name(use: BudgetUse) -> str:
    """Such as `cost per 24h in acme/api`."""
    place = "each repository" if use.repository == "*" else use.repository
    words = {"per": use.per, "in": place, "for": use.role, "on": use.worker_kind}
    return " ".join([_NOUNS[use.measure], *(f"{word} {value}" for word, value in words.items() if value)])


def describe_fill(use: BudgetUse) -> str:
    if use.used is None:
        return f"at most {_measured(use.amount)}"
    return f"{_measured(use.used)} of {_measured(use.amount)}{describe_unknown(use.jobs_without_figure)}"


def describe_unknown(jobs: int) -> str:
    """To follow a sum of spending."""
    return f" ({plural(jobs, 'job')} with no figure)" if jobs else ""


def describe_shortage(use: BudgetUse) -> str:
    needs = f", and a job needs {_measured(use.estimate)}" if use.measure in (Measure.COST, Measure.TOKENS) else ""
    return f"{budget_name(use)}: {describe_fill(use)}{needs}"
