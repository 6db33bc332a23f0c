"""Cron expressions, as far as the common crons agree on them, and the same times in systemd's terms."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from attrs import frozen
from returns.result import Result, Success

from .._refusal import Refusal, refuse, shown

_WEEKDAYS = ("Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat")
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_TERM = re.compile(r"(?:\*|(\w{1,3})-(\w{1,3}))(?:/([0-9]{1,2}))?|(\w{1,3})", re.ASCII)


class _Field(NamedTuple):
    title: str
    values: range
    names: Sequence[str] = ()


_FIELDS = (
    _MINUTE := _Field("minute", range(60)),
    _HOUR := _Field("hour", range(24)),
    _DAY := _Field("day of month", range(1, 32)),
    _MONTH := _Field("month", range(1, 13), _MONTHS),
    _Field("day of week", range(8), _WEEKDAYS),
)


@frozen
class Cron:
    """Sunday is 0. With `either_day`, a day needs to fit only one of `days` and `weekdays`."""

    expression: str
    minutes: tuple[int, ...]
    hours: tuple[int, ...]
    days: tuple[int, ...]
    months: tuple[int, ...]
    weekdays: tuple[int, ...]
    either_day: bool

    @property
    def restricts_both_days(self) -> bool:
        return "*" not in self.expression.split()[2::2]


def read_cron(expression: str) -> Result[Cron, Refusal]:
    texts = expression.split()
    if len(texts) != len(_FIELDS):
        titles = ", ".join(field.title for field in _FIELDS)
        return refuse("invalid_cron", f"A cron expression has five fields ({titles}); {shown(expression)} has not.")
    found: list[set[int]] = []
    for field, text in zip(_FIELDS, texts, strict=True):
        terms = [_values(term, field) for term in text.split(",")]
        if not all(terms):
            return refuse(
                "invalid_cron",
                f"The {field.title} {shown(text)} must be *, */STEP, N, N-M, N-M/STEP or a list of these, "
                f"rising from {field.values[0]} to at most {field.values[-1]}.",
            )
        found.append(set().union(*terms))
    found[-1] = {day % 7 for day in found[-1]}
    minutes, hours, days, months, weekdays = (tuple(sorted(each)) for each in found)
    # Cron looks at the first character alone, so */2 joins the two by AND, and 1-31 by OR.
    either_day = not texts[2].startswith("*") and not texts[4].startswith("*")
    return Success(Cron(" ".join(texts), minutes, hours, days, months, weekdays, either_day))


def on_calendar(cron: Cron, timezone: str) -> list[str]:
    """Within one `OnCalendar` all parts must fit, so cron's OR takes two."""
    weekdays = "" if len(cron.weekdays) == 7 else ",".join(_WEEKDAYS[day] for day in cron.weekdays) + " "
    days, months = _listed(cron.days, _DAY), _listed(cron.months, _MONTH)
    time = f"{_listed(cron.hours, _HOUR)}:{_listed(cron.minutes, _MINUTE)}:00 {timezone}"
    dates = [("", days), (weekdays, "*")] if cron.either_day else [(weekdays, days)]
    return list(dict.fromkeys(f"{weekday}*-{months}-{day} {time}" for weekday, day in dates))


def _values(term: str, field: _Field) -> range:
    """Empty if the term is not understood."""
    if not (found := _TERM.fullmatch(term)):
        return range(0)
    first, last, step = found[1] or found[4], found[2] or found[4], int(found[3] or 1)
    low, high = (_number(first, field), _number(last, field)) if first else (field.values[0], field.values[-1])
    return range(low, high + 1, step) if step and low in field.values and high in field.values else range(0)


def _number(text: str, field: _Field) -> int:
    if text.title() in field.names:
        return field.values[field.names.index(text.title())]
    return int(text) if text.isdigit() else -1


def _listed(values: Sequence[int], field: _Field) -> str:
    return "*" if len(values) == len(field.values) else ",".join(f"{value:02}" for value in values)
