"""Whether the store lies where SQLite's locks, or its three files, cannot be relied on."""

import os
from collections.abc import Iterator
from pathlib import Path

from backtrail.base.regexes import regex
from backtrail.model import Check

_NETWORK = regex(
    r"nfs\d?|cifs|smb\w*|afpfs|webdav|davfs|afs|9p|drvfs|vboxsf|ceph|lustre"
    r"|(?:fuse\.)?(?:sshfs|rclone|s3fs|glusterfs)"
)
_SYNCED_FOLDER = regex(
    r"Dropbox(?: \(.*\))?|OneDrive(?: ?- ?.*)?|Google ?Drive.*|My Drive|iCloud ?Drive"
    r"|Mobile Documents|CloudStorage|Nextcloud|ownCloud|pCloudDrive|SynologyDrive"
)
# What Syncthing, Dropbox and Resilio leave at the top of a folder that they copy.
_SYNC_MARKERS = (".stfolder", ".dropbox.cache", ".sync/ID")


def checks(store: Path) -> Iterator[Check]:
    path = Path(os.path.realpath(store))
    if kind := _network_file_system(path):
        danger = f"a network file system ({kind}), where SQLite's locks are not reliable"
    elif folder := next(filter(_is_synced, path.parents), None):
        danger = f"{folder}, which a program syncs. That can copy or replace it in the middle of a write"
    else:
        return
    fix = "Move it to a local disk and set BACKTRAIL_HOME. Copy it with `backtrail backup` or `sync`."
    yield Check("store: location", "warn", f"{store} is in {danger}.", fix)


def _network_file_system(path: Path) -> str | None:
    import psutil

    if path.drive.startswith("\\\\"):
        return "a share"
    mounts = [mount for mount in psutil.disk_partitions(all=True) if path.is_relative_to(mount.mountpoint)]
    # Of two mounts at one place, the later is on top.
    nearest = max(reversed(mounts), key=lambda mount: len(mount.mountpoint), default=None)
    is_remote = nearest and (_NETWORK.fullmatch(nearest.fstype) or "remote" in nearest.opts.split(","))
    return nearest.fstype if nearest and is_remote else None


def _is_synced(folder: Path) -> bool:
    return bool(_SYNCED_FOLDER.fullmatch(folder.name)) or any(
        os.path.exists(folder / marker) for marker in _SYNC_MARKERS
    )
