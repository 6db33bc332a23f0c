"""The store's tables in PostgreSQL's terms: creating them, and adding those of a newer format."""

from collections.abc import Iterable

from ..._errors import StoreError
from ..protocol import FORMAT_VERSION
from ..schema import NEW_TABLES, tables_of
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
    return [*_translated(tables_of(version)), *_OWN]


def migrate(transaction: PostgresTransaction, location: str) -> None:
    """Under the owner lock. The new tables get the owner and the grants of the table of tasks."""
    from ..migration import fill_new_tables

    ((owner, may_migrate),) = transaction.query(_OWNER)
    words = f"has an older format, which only its owner may migrate. As the role {owner}, run: wipgate store migrate"
    refusal = StoreError("store_needs_migration", f"The store {location} {words}")
    if not may_migrate:
        raise refusal
    names = [each.split()[2] for each in NEW_TABLES if each.startswith("CREATE TABLE")]
    statements = [*_translated(NEW_TABLES), *(f"ALTER TABLE {name} OWNER TO {owner}" for name in names)]
    for privilege, role, grantable in transaction.query(_GRANTS):
        statements.append(f"GRANT {privilege} ON {', '.join(names)} TO {role}{' WITH GRANT OPTION' * grantable}")
    try:
        for statement in statements:
            transaction.query(statement)
    except Refused as error:
        raise refusal if error.state == DENIED else error from None
    fill_new_tables(transaction)
    transaction.execute("UPDATE format SET version = ?", (FORMAT_VERSION,))


def _translated(statements: Iterable[str]) -> list[str]:
    """Names sort by code point and numbers have 64 bits, as in SQLite."""
    return [
        each.replace(" TEXT", ' TEXT COLLATE "C"').replace("number INTEGER", "number BIGINT") for each in statements
    ]
