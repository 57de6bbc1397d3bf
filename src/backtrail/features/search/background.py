"""One low-priority `index` that carries on after a recap, and exits when it has caught up."""

import os
from contextlib import AbstractContextManager, suppress

from backtrail.base import subprocesses
from backtrail.base.locks import exclusive
from backtrail.base.paths import shorten_home, write_private
from backtrail.core.workspace import Workspace
from backtrail.features.search import indexing
from backtrail.features.search.embedding import files
from backtrail.features.search.embedding.choose import needs_download
from backtrail.features.search.vectors import coverage

_LOWEST_PRIORITY = 19


def start_background_index(workspace: Workspace, *, deferred: int = 0, embed: bool = True) -> str | None:
    """Start it if there is work, and return the line that announces it. None if nothing was started.

    `deferred` is how many sessions the caller's refresh left unread. Without `embed` it uses no model.
    """
    if not workspace.settings.background_index:
        return None
    name = workspace.settings.embed_model
    will_download = embed and needs_download(workspace) and not files.offline_variable(workspace.env)
    embed = will_download or (embed and not needs_download(workspace))
    is_behind = deferred or not workspace.complete or not indexing.is_current(workspace.store)
    if not is_behind and (not embed or coverage(workspace.store, name).is_complete):
        return None
    with only_one(workspace) as is_alone:
        if not is_alone or on_battery():
            return None
    import subprocess

    log = workspace.paths.logs / "background-index.log"
    write_private(log, b"")
    try:
        with log.open("ab") as output:
            subprocess.Popen(
                subprocesses.python(
                    "-m", "backtrail", "index", "--background", *["--no-embed"] * (not embed)
                ),
                env=workspace.env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
    except OSError as error:
        workspace.warn(f"Could not index in the background: {error.strerror}. Run `backtrail index`.")
        return None
    download = (
        f" It first downloads the embedding model {name} from Hugging Face, once." if will_download else ""
    )
    config = shorten_home(str(workspace.paths.config), workspace.paths.home)
    return (
        f"Indexing for search in the background, on one core at low priority.{download} "
        f"To turn this off, set background_index = false in {config}."
    )


def only_one(workspace: Workspace) -> AbstractContextManager[bool]:
    return exclusive(workspace.paths.store_lock("background"), 0)


def on_battery() -> bool:
    import psutil

    try:
        battery = psutil.sensors_battery()
    except (AttributeError, OSError, NotImplementedError):  # no such sensor on this system
        return False
    return battery is not None and battery.power_plugged is False


def step_aside() -> None:
    """Take the lowest priority, and one core where the system can be told so."""
    import psutil

    process = psutil.Process()
    with suppress(psutil.Error, OSError):
        process.nice(getattr(psutil, "IDLE_PRIORITY_CLASS", _LOWEST_PRIORITY))
    if hasattr(os, "sched_setaffinity"):
        with suppress(OSError):
            os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
