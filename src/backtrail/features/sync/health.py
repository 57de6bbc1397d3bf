"""What `doctor` says of each remote."""

from collections.abc import Iterator

from backtrail.base.clock import age
from backtrail.core.remotes.listing import RemoteError, load_remotes
from backtrail.core.workspace import Workspace
from backtrail.model import Check


def checks(workspace: Workspace) -> Iterator[Check]:
    for remote in load_remotes(workspace.paths):
        from backtrail.features.sync.remotes import try_remote

        name, sync = f"remote: {remote.name}", f"Run `backtrail sync {remote.name}`."
        try:
            try_remote(workspace, remote)
        except RemoteError as error:
            remove = f"If it is gone for good, run `backtrail remote remove {remote.name}`."
            yield Check(name, "fail", f"{remote.url}: {error}", remove)
            continue
        if remote.problem:
            yield Check(name, "warn", f"It answers now, but the last sync failed: {remote.problem}", sync)
        elif not remote.synced_at:
            yield Check(name, "warn", f"{remote.url} answers, and has never been synced.", sync)
        else:
            yield Check(name, "ok", f"{remote.url} answers, and was synced {age(remote.synced_at)}.")
