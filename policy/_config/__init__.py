"""Plain data to a `Config`, or to all its faults."""

from .budgets import PER_TASK, Budget, Measure, units, write_budget
from .builds import DEFAULT_BUILD, Build, Trigger, with_defaults
from .config import Config, config_notes, max_rounds_of, parse_builds, parse_config, roster_of, to_document
from .freshness import FORGES, SLUG, Freshness, HubPaths, read_freshness, write_freshness
from .landing import MAX_ROUNDS, SETTLE_SECONDS_MAX, LandingSettings, MergeMethod, MergeWhen, RepairKind
from .node import Fault, Node, child_path
from .pools import CI, EXECUTOR_KEYS, REVIEW, PoolLimit
from .queue import QueueSettings
from .revision import Revision, SettingChange, combine, differences, revise
from .roster import WorkerKind
