"""Money and tokens, as people and programs give them. The caller's own decimal context changes nothing here."""

import re
from decimal import Context, Decimal

from ._refusal import shown

PLACES = 9
MONEY_MAX = 10**12
TOKENS_MAX = 10**15

# What a caller may pass for money. A float is read as it is printed, so 0.1 is a tenth.
Money = Decimal | str | int | float

_EXACT = Context(prec=60)
_NUMBER = re.compile(r"([0-9]{1,30}(\.[0-9]{0,30})?|\.[0-9]{1,30})([eE][+-]?[0-9]{1,3})?")


def parse_money(value: object) -> Decimal | None:
    """Rounded to nine places. None unless it is a number from 0 to the limit."""
    if isinstance(value, bool) or not isinstance(value, Money) or (isinstance(value, int) and abs(value) > MONEY_MAX):
        return None
    if not _NUMBER.fullmatch(text := str(value).strip()) or (amount := Decimal(text)) > MONEY_MAX:
        return None
    return from_billionths(billionths(amount))


def money_problem(value: object) -> str | None:
    if parse_money(value) is not None:
        return None
    return f"must be a plain number from 0 to 10^12, such as 2.50, with no currency, not {shown(value)}"


def tokens_problem(value: object) -> str | None:
    if type(value) is int and 0 <= value <= TOKENS_MAX:
        return None
    return f"must be a whole number from 0 to 10^15, not {shown(value)}"


def billionths(money: Decimal) -> int:
    return round(money.scaleb(PLACES, _EXACT))


def from_billionths(count: int) -> Decimal:
    return Decimal(money_text(Decimal(count).scaleb(-PLACES, _EXACT)))


def money_text(money: Decimal) -> str:
    return f"{money.normalize(_EXACT):f}"
