"""The leak of `--leak`, which Python loads into each `work`: whenever a wrapper starts a command, something stays."""

import os
import sys
import tempfile
import threading
from contextlib import suppress

kept = []


def leak(event, arguments):
    # There is an end to it, so that it cannot use up the machine.
    if event != "subprocess.Popen" or "WIPGATE_DISPATCH" not in (arguments[3] or ()) or len(kept) > 300:
        return
    kept.extend([os.urandom(2**20), os.open(os.devnull, os.O_RDONLY), tempfile.mkdtemp()])
    threading.Thread(target=threading.Event().wait, daemon=True).start()
    if (store := os.environ["WIPGATE_STORE"]).startswith("postgresql:"):
        import psycopg

        with suppress(psycopg.Error):
            kept.append(psycopg.connect(store.partition("?")[0]))


sys.addaudithook(leak)
