"""Which repositories a bounded run refreshes, and what it may claim of each."""

from .attempt import Answer, Finding, at_head, failure, hook_outcome, judge, receipt_of
from .budget import Budget, Spent, Stop, must_stop
from .cron import Cron, read_cron
from .crontab_entry import crontab
from .evidence import Coverage, KillCriterion, State, coverage
from .fire import Fire
from .job import Job
from .ledger import Entry, Ledger, Query, is_receipt, query, read_ledger
from .log import FireLog, is_event, last_job, read_log
from .options import DEFINITION_ID, DEFINITION_VERSION, Spelling, budget_of, override, scheduled_options, sla_seconds
from .ranking import Candidate, rank
from .receipt import FORGE, NOT_PRIMARY, Identity, Outcome, Primary, Receipt, Stamp, verify_primary
from .schedule import Rotation, Schedule
from .status import shown_coverage
from .systemd_units import systemd
