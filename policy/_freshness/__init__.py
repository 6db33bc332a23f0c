"""Which repositories a bounded run refreshes, and what it may claim of each."""

from .attempt import Answer, Finding, at_head, failure, hook_outcome, judge, receipt_of
from .condensing import SUMMARY_SCHEMA, condensed_events, condensed_receipts
from .coverage import Coverage, KillCriterion, RepositoryCoverage, State, measure_coverage, shown_coverage
from .cron import Cron, read_cron
from .definition import crontab, systemd
from .fire import (
    Budget, Candidate, Fire, Spent, StopReason, check_redo, dated, must_stop, never_attempted, rank, stop_after,
)
from .ledger import Entry, Ledger, Query, Trail, is_receipt, query, read_ledger
from .log import FireLog, end_event, is_event, last_job, listed_event, read_log, start_event
from .options import DEFINITION_ID, Spelling, budget_of, can_list, override, scheduled_options, sla_seconds, stamp_of
from .receipt import FORGE, NOT_PRIMARY, Identity, Job, Outcome, Primary, Receipt, Stamp, verify_primary
from .schedule import (
    CRON, TIMEZONE, Schedule, check_no_token, check_params, command_warnings, define, definition_warnings,
    fire_warnings, in_hours, rotation, run_arguments, with_budget,
)
