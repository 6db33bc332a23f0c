"""Hosts as namespaces: each has its own network, name and process ids, and one link to the network of this process."""

import os
import subprocess
from contextlib import contextmanager

import psutil

from support import PYTHON, run

# This variable names the machine's own network.
OUTSIDE = "HOSTS_OUTSIDE"
NETWORK = "192.0.2.0/24"
CUTS = ["packets dropped", "replies dropped", "link down"]

# The host's first process. It reaps orphans, and all others are killed when it ends.
_INIT = """
import signal, socket, sys
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
socket.sethostname(sys.argv[1])
print("up", flush=True)
sys.stdin.read()
"""


def this_network():
    return os.readlink("/proc/self/ns/net")


def require_own_network():
    assert os.environ.get(OUTSIDE, this_network()) != this_network(), "Run this with nox -s hosts."


def must(*command, **settings):
    ran = run(*command, **settings)
    assert ran.status == 0, ran.err


class Host:
    """A command runs on it after the words in `enter`. It reaches this network at `server`."""

    def __init__(self, name, number):
        require_own_network()
        apart = ["unshare", "--net", "--uts", "--pid", "--mount-proc", "--fork", "--kill-child"]
        self._outer = subprocess.Popen(
            [*apart, PYTHON, "-c", _INIT, name], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        assert self._outer.stdout.readline() == b"up\n"
        (self._init,) = psutil.Process(self._outer.pid).children()
        self.name, self.server, self._link = name, f"192.0.2.{4 * number + 1}", f"to{self._init.pid}"
        self.enter = ["nsenter", f"--target={self._init.pid}", "--net", "--uts", "--pid", "--mount"]
        must("ip", "link", "add", "name", self._link, "type", "veth", "peer", "name", "eth0", "netns", self._init.pid)
        ends = [([], self._link, self.server), (self.enter, "eth0", f"192.0.2.{4 * number + 2}")]
        for side, link, address in ends:
            must(*side, "ip", "address", "add", f"{address}/30", "dev", link)
            must(*side, "ip", "link", "set", "dev", link, "up")

    @contextmanager
    def cut_off(self, how="packets dropped"):
        """Neither side is told. Packets are dropped where they arrive, since a sender would learn of its own filter."""
        here, there = ([], self._link), (self.enter, "eth0")
        deaf = {"packets dropped": [here, there], "replies dropped": [there], "link down": []}[how]
        for side, link in deaf:
            chain = f'chain cut {{ type filter hook input priority 0; iifname "{link}" drop; }}'
            must(*side, "nft", "-f", "-", input=f"table inet {self._link} {{ {chain}; }}\n")
        if not deaf:
            must("ip", "link", "set", "dev", self._link, "down")
        yield
        if self._outer.poll() is None:
            for side, _ in deaf:
                must(*side, "nft", "delete", "table", "inet", self._link)
            must("ip", "link", "set", "dev", self._link, "up")

    def close(self):
        """All its processes die at once."""
        if self._outer.poll() is None:
            must("ip", "link", "delete", "dev", self._link)
            self._outer.communicate()
