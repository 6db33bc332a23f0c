"""When a person is needed: what is logged of that, and what is sent where."""

from .concerns import Cause, Concern, awaiting_person, concerns_of, unread_requests
from .sending import (
    ALERT_KINDS, Alerted, Outlet, Outlets, after_failure, after_sending, claimed, is_due, with_outlets,
)
from .watch import TRY_KINDS, Remembered, watched
