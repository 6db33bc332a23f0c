"""Budgets: what each job is charged, and whether one more has room."""

from .charges import Charge, charges_of, lacks_figure, scope_of, still_running, weight
from .ledger import (
    Books,
    BudgetUse,
    Ledger,
    Window,
    budgets_of,
    least_amount,
    ledger_of,
    window_of,
    window_start,
    windowed,
    without_job,
)
