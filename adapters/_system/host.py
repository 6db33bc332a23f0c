import os
import pwd
import sys
from contextlib import suppress


def host_name() -> str:
    return os.uname().nodename


def user_name() -> str:
    try:
        return pwd.getpwuid(os.geteuid()).pw_name
    except KeyError:
        return str(os.geteuid())


def process_space() -> str:
    """Where this process's ids mean something: the host and, in a container, its namespace."""
    try:
        return f"{host_name()} {os.readlink('/proc/self/ns/pid')}"
    except OSError:
        return host_name()


_NETWORK = {
    *("nfs", "nfs4", "cifs", "smb3", "smbfs", "afpfs", "webdav", "afs", "9p", "ceph", "lustre", "gpfs", "beegfs"),
    *("fuse.sshfs", "fuse.glusterfs", "fuse.ceph-fuse", "fuse.s3fs", "fuse.gcsfuse", "fuse.rclone", "fuse.juicefs"),
}
MOUNTS = "/proc/self/mountinfo"


def network_file_system(path: str) -> str | None:
    """Its kind, if the path is known to lie on one."""
    with suppress(OSError, IndexError):
        if (kind := _kind(os.path.realpath(path))) in _NETWORK:
            return kind
    return None


def _kind(path: str) -> str | None:
    if sys.platform == "linux":
        # psutil would add a tenth to the time of a short command.
        device = os.stat(path).st_dev
        with open(MOUNTS, errors="replace") as mounts:
            wanted = f"{os.major(device)}:{os.minor(device)}"
            return next((line.partition(" - ")[2].split()[0] for line in mounts if line.split()[2] == wanted), None)
    import psutil

    above = [
        each
        for each in psutil.disk_partitions(all=True)
        if os.path.commonpath([path, each.mountpoint]) == each.mountpoint
    ]
    return max(above, key=lambda each: len(each.mountpoint)).fstype if above else None
