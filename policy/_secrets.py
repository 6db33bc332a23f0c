"""Keeping the values of secret variables out of a text that is stored or published."""

import json
import re
from collections.abc import Collection, Iterator, Mapping

MASK = "***"
NOTIFY_VARIABLE = "WIPGATE_NOTIFY"
# A shorter value, such as `true`, would be found in every text.
SECRET_LETTERS_MIN = 6
# Of a secret that was cut, so much is told from an ordinary word.
PIECE_LETTERS_MIN = 8
# So many letters are no chance, even if they are plain words.
_PHRASE_LETTERS_MIN = 16

_SECRET_NAME = re.compile(
    r"(TOKEN|SECRETS?|PASSWORDS?|PASSWD|PASSPHRASE|CREDENTIALS?|(API|ACCESS|PRIVATE|SECRET)KEY|AUTHORIZATION"
    r"|(^|_)(KEYS?|PASS|PAT|AUTH|COOKIE|WEBHOOK|DSN)|_PWD)(_|$|[0-9])",
    re.IGNORECASE,
)
# Such a variable only says where a secret is, or what it is called.
_POINTER_NAME = re.compile(r"_(FILE|PATH|DIR|SOCK|NAME|TYPE)$|^GIT_CONFIG_KEY_", re.IGNORECASE)
_PASSWORD_INSIDE = re.compile(r"://[^/:@\s]*:([^/\s]+)@|\bpassword=([^&;\s]+)", re.IGNORECASE)


def secrets_in(variables: Mapping[str, str]) -> frozenset[str]:
    """The values whose names look secret, and the password of any address, each as a program may print it."""
    values = {line.strip() for each in variables.items() for value in _values(*each) for line in value.splitlines()}
    return frozenset(
        spelling
        for value in values
        if len(value) >= SECRET_LETTERS_MIN
        for spelling in (value, json.dumps(value)[1:-1], _in_address(value))
    )


def unmistakable(secrets: Collection[str]) -> frozenset[str]:
    """Those that honest work would not have by chance, as it may `postgres`, an address or a key file's first line."""
    return frozenset(each for each in secrets if len(each) >= PIECE_LETTERS_MIN and _is_unusual(each))


def _is_unusual(value: str) -> bool:
    if re.search("[a-z][A-Z]|[A-Za-z][0-9]|[0-9][A-Za-z]", value):
        return True
    if re.search('[/"]|^-----', value):
        return False
    return len(value) >= _PHRASE_LETTERS_MIN or bool(re.search("[0-9]", value) and re.search("[A-Za-z]", value))


def holding_secret(variables: Mapping[str, str], secret: str | None) -> list[str]:
    """The names of the variables that give it away."""
    if not secret:
        return []
    is_long = len(secret) >= SECRET_LETTERS_MIN
    return [name for name, value in variables.items() if secret == value.strip() or (is_long and secret in value)]


def holding_password(variables: Mapping[str, str], store: str) -> list[str]:
    """The names of those that have a store's password as a secret. One such as `postgres` is in `PATH` by chance."""
    if not store.lower().startswith(("postgres://", "postgresql://")):
        return []
    passwords = (set(_values("", store)) or {variables.get("PGPASSWORD", "")}) - {""}
    return [name for name, value in variables.items() if passwords.intersection(_values(name, value))]


def addresses_in(text: str) -> list[str]:
    """Of alerts. Space parts them, and so does a comma or semicolon before the next. A `#` after space is a comment."""
    bare = re.sub(r"(?<!\S)#.*", "", text.lstrip("\ufeff"))
    parts = (each.strip(",;") for each in re.split(r"\s+|[,;](?=\w+://)", bare))
    return list(dict.fromkeys(filter(None, parts)))


def _values(name: str, value: str) -> Iterator[str]:
    if name == NOTIFY_VARIABLE:
        yield from addresses_in(value)
    if _SECRET_NAME.search(name) and not _POINTER_NAME.search(name):
        yield from (value, value.removeprefix("Bearer "))
    for in_address, as_parameter in _PASSWORD_INSIDE.findall(value):
        yield from (password := in_address or as_parameter, _from_address(password))


def _in_address(value: str) -> str:
    return re.sub(rb"[^\w.~-]", lambda found: b"%%%02X" % ord(found[0]), value.encode(errors="replace")).decode()


def _from_address(value: str) -> str:
    escaped = r"(%[0-9A-Fa-f]{2})+"
    return re.sub(escaped, lambda found: bytes.fromhex(found[0].replace("%", "")).decode(errors="replace"), value)


def masked(text: str, secrets: Collection[str]) -> str:
    """Also what is left of one where the text's start or a line's end was cut off. Mask first, and then shorten."""
    parts, shown_from = list[str](), 0
    for start, end in sorted(span for secret in secrets for span in _spans(text, secret)):
        if start >= shown_from:
            parts += [text[shown_from:start], MASK]
        shown_from = max(shown_from, end)
    return "".join(parts) + text[shown_from:]


def _spans(text: str, secret: str) -> Iterator[tuple[int, int]]:
    head, tail = secret[:PIECE_LETTERS_MIN], secret[-PIECE_LETTERS_MIN:]
    for found in re.finditer(f"(?={re.escape(head)})", text):
        rest = text[(start := found.start()) : start + len(secret) + len("...")]
        if rest.startswith(secret):
            yield start, start + len(secret)
        elif secret.startswith(piece := rest.partition("\n")[0].rstrip(".…")):
            yield start, start + len(piece)
    if (at := text.rfind(tail, 0, len(secret))) >= 0 and secret.endswith(text[: at + len(tail)]):
        yield 0, at + len(tail)
