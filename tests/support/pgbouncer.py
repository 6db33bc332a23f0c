"""A real PgBouncer in front of the tests' PostgreSQL."""

import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from .pools import until
from .postgres import PASSWORD, UNPRIVILEGED, free_port
from .programs import require


@contextmanager
def running_pgbouncer(postgres, mode, *, size=20, **more):
    """Yields a call that turns the URL of a store into the one through the pooler."""
    program, port = require("pgbouncer"), free_port()
    with tempfile.TemporaryDirectory(prefix="wipgate-pgbouncer-") as name:
        folder = Path(name)
        settings = {
            "listen_addr": "127.0.0.1",
            "listen_port": port,
            "unix_socket_dir": "",
            "auth_type": "md5",
            "auth_file": "users",
            "pool_mode": mode,
            "default_pool_size": size,
        }
        lines = ["[databases]", f"postgres = host=127.0.0.1 port={postgres.port}", "[pgbouncer]"]
        lines += [f"{key} = {value}" for key, value in (settings | more).items()]
        (folder / "pgbouncer.ini").write_text("\n".join(lines) + "\n")
        (folder / "users").write_text(f'"foreman" "{PASSWORD}"\n')
        for each in (folder, *folder.iterdir()):
            each.chmod(0o755)
        with (
            open(folder / "log", "w") as log,
            subprocess.Popen([program, "pgbouncer.ini"], cwd=folder, stderr=log, **UNPRIVILEGED) as process,
        ):
            try:
                until(lambda: process.poll() is not None or _accepts(port))
                assert process.poll() is None, (folder / "log").read_text()
                yield lambda store: store.replace(f":{postgres.port}/", f":{port}/")
            finally:
                process.kill()


def _accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
