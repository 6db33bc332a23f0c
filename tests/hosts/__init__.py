"""`nox -s hosts`: hosts that share a PostgreSQL, with real links between them that fail."""
