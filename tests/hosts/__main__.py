"""Run the cuts in a network of their own, so that the machine's is left alone. Arguments go to pytest."""

import os
import shutil
import sys
from pathlib import Path

from .network import OUTSIDE, this_network

if sys.platform != "linux" or os.geteuid() != 0:
    sys.exit("This needs Linux, and root to make namespaces.")
if missing := [each for each in ("unshare", "nsenter", "flock", "ip", "nft") if not shutil.which(each)]:
    sys.exit(f"Missing: {', '.join(missing)}. Get them with: apt-get install util-linux iproute2 nftables")
os.environ[OUTSIDE] = this_network()
cuts = Path(__file__).with_name("cuts.py")
os.execvp("unshare", ["unshare", "--net", sys.executable, "-m", "pytest", cuts, *sys.argv[1:]])
