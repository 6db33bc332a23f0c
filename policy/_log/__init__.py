"""What has happened, as events."""

from .changes import News, news_of, rebuilt_events
from .event import LIMIT_DEFAULT, SEQ_MAX, Event, EventKind, Events, page_size
from .query import LogQuery, parse_log_query
from .reading import PROBLEM_KINDS, SETTINGS_TOLD, Wanted, is_chosen, is_problem, is_told
