"""Telling whether a folder is on a disk that other hosts may use too."""

import os
import re
from contextlib import suppress
from pathlib import Path

from gitstate.files import read_if_present

_SHARED_KINDS = (
    r"nfs\d?|cifs|smb\w*|afpfs|webdav|afs|ceph|lustre|gpfs|beegfs|glusterfs|ocfs2|gfs2"
    r"|9p|virtiofs|vboxsf|prl_fs|drvfs|fakeowner|(?:mac|osx)?fuse(?:\..*)?"
)


def is_on_network_disk(folder: Path) -> bool:
    """Asking the system takes longer than a read, so a host that finds the folder local leaves its name."""
    note, host = folder / "local-to", os.fsencode(os.uname().nodename)
    if read_if_present(note) == host:
        return False
    import psutil

    real = folder.resolve()
    disks = [disk for disk in psutil.disk_partitions(all=True) if real.is_relative_to(disk.mountpoint)]
    disks.sort(key=lambda disk: len(disk.mountpoint))
    if disks and re.fullmatch(_SHARED_KINDS, disks[-1].fstype):
        return True
    with suppress(OSError):
        note.write_bytes(host)
    return False
