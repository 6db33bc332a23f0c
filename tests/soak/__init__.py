"""`nox -s soak`: a factory that runs for a long time must not grow."""
