"""The leak of `--leak`, which Python loads into each `work`: whenever a wrapper starts a command, something stays."""

import os
import sys
import tempfile
import threading

kept = []


def leak(event, _):
    if event != "subprocess.Popen":
        return
    kept.extend([os.urandom(2**20), os.open(os.devnull, os.O_RDONLY), tempfile.mkdtemp()])
    threading.Thread(target=threading.Event().wait, daemon=True).start()
    if (store := os.environ["WIPGATE_STORE"]).startswith("postgresql:") and len(kept) < 200:
        import psycopg

        kept.append(psycopg.connect(store.partition("?")[0]))


sys.addaudithook(leak)
