"""The store's tables in PostgreSQL's terms: creating them, and bringing them to a newer format."""

from collections.abc import Iterable

from ..protocol import FORMAT_VERSION, needs_migration
from ..schema import UPGRADES, definitions_of
from .faults import Refused
from .transaction import PostgresTransaction

DENIED = "42501"

_OWN = (
    "CREATE TABLE format (version INTEGER PRIMARY KEY, grace_seconds INTEGER NOT NULL)",
    "CREATE TABLE absences (lease TEXT PRIMARY KEY, since TIMESTAMPTZ NOT NULL)",
)
_OWNER = "SELECT relowner::regrole::text, pg_has_role(relowner, 'USAGE') FROM pg_class WHERE oid = 'tasks'::regclass"
# The server quotes each role's name.
_GRANTS = """SELECT privilege_type, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END, is_grantable
    FROM pg_class, aclexplode(relacl) WHERE oid = 'tasks'::regclass AND grantee <> relowner"""


def definitions(version: int = FORMAT_VERSION) -> list[str]:
    return [*_translated(definitions_of(version)), *_OWN]


def migrate(transaction: PostgresTransaction, location: str) -> None:
    """Under the owner lock. The new tables get the owner and the grants of the table of tasks."""
    from ..migration import fill_new_tables, require_nothing_alive

    ((owner, may_migrate),) = transaction.query(_OWNER)
    if not may_migrate:
        raise needs_migration(location, owner)
    require_nothing_alive(transaction, transaction.format, location)
    statements, grants = _translated(UPGRADES[transaction.format]), transaction.query(_GRANTS)
    for name in [each.split()[2] for each in statements if each.startswith("CREATE TABLE")]:
        statements.append(f"ALTER TABLE {name} OWNER TO {owner}")
        statements += [f"GRANT {right} ON {name} TO {role}{' WITH GRANT OPTION' * on}" for right, role, on in grants]
    # To drop a table waits for its readers.
    transaction.wait_without_limit()
    try:
        for statement in statements:
            transaction.query(statement)
    except Refused as error:
        raise needs_migration(location, owner) if error.state == DENIED else error from None
    fill_new_tables(transaction, transaction.format)
    transaction.execute("UPDATE format SET version = ?", (FORMAT_VERSION,))
    transaction.format = FORMAT_VERSION


def _translated(statements: Iterable[str]) -> list[str]:
    """Names sort by code point and numbers have 64 bits, as in SQLite."""
    return [
        each.replace(" TEXT", ' TEXT COLLATE "C"').replace("number INTEGER", "number BIGINT") for each in statements
    ]
