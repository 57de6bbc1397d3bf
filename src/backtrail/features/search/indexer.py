"""Keeping the store, the keyword index and the vectors current, for every front end."""

import os
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, NoReturn

from backtrail.base import subprocesses
from backtrail.base.locks import exclusive
from backtrail.base.log import ignoring, log_ignored
from backtrail.base.paths import shorten_home, write_private
from backtrail.core.ingest.refresh import RefreshOptions, RefreshReport
from backtrail.core.workspace import Workspace

if TYPE_CHECKING:
    from backtrail.features.search.vectors import Coverage

_LOWEST_PRIORITY = 19
_FIRST_READ_SECONDS = 0.1
_PROGRESS_SECONDS = 0.7
_SWEEP_SECONDS = 30
_BELOW_TYPING = 5
_EMBEDDING_SECONDS = 5

Say = Callable[[str], object]


def update(
    workspace: Workspace, *, wait: float | None = None, budget: float | None = None, full: bool = False
) -> RefreshReport:
    """Read what changed and index its words. `workspace.complete` then says whether that was all.

    `wait` is how long to wait for another process, None for ever. After `budget` seconds it stops.
    """
    report = workspace.refresh(RefreshOptions(full=full, wait=wait, budget=budget))
    if report.complete or wait is None:
        from backtrail.features.search.indexing import catch_up

        workspace.complete = catch_up(workspace, wait=wait, budget=budget) and report.complete
    return report


def follow(workspace: Workspace, tell: Say) -> NoReturn:
    """Keep up with the agents for ever. `tell` hears what is being done, and "" each time all is read."""
    next_progress = 0.0

    def progress(what: str, done: int, total: int) -> None:
        nonlocal next_progress
        if done < total and time.monotonic() >= next_progress:
            tell(f"{what} {done / total:.0%}")
            next_progress = time.monotonic() + _PROGRESS_SECONDS

    workspace.progress = progress
    # The newest sessions, sooner than the workers of a large refresh could start.
    report = workspace.refresh(RefreshOptions(wait=0, budget=_FIRST_READ_SECONDS))
    if report.changed or not report.complete:
        tell("Reading sessions")
    if hasattr(os, "nice"):
        os.nice(_BELOW_TYPING)
    from backtrail.core.live.watch import POLL_SECONDS, Watcher
    from backtrail.features.search.indexing import catch_up

    watcher = Watcher(workspace)
    while True:
        # Another process may be at it. Its work shows as it goes.
        update(workspace, wait=_PROGRESS_SECONDS)
        if not workspace.complete:
            tell("Reading sessions")
            time.sleep(_PROGRESS_SECONDS)
            continue
        tell("")
        next_sweep = time.monotonic() + _SWEEP_SECONDS
        while time.monotonic() < next_sweep:
            if watcher.poll():
                catch_up(workspace, wait=0)
                tell("")
            time.sleep(POLL_SECONDS)


def fetch_model(workspace: Workspace, say: Say) -> bool:
    """Download the embedding model if that is needed and allowed. False, with a warning, if it failed."""
    from backtrail.features.search import vectors
    from backtrail.features.search.embedding.base import EmbeddingUnavailable
    from backtrail.features.search.embedding.choose import lacks_runtime

    try:
        if not lacks_runtime(workspace):
            vectors.fetch_model(workspace, say)
    except EmbeddingUnavailable as error:
        workspace.warn(str(error))
        return False
    return True


def embed_all(workspace: Workspace, say: Say, *, spare_battery: bool) -> "Coverage":
    from backtrail.features.search import vectors
    from backtrail.features.search.embedding.choose import missing_model, needs_download

    if fetch_model(workspace, say):
        if not needs_download(workspace):
            return vectors.fill_vectors(
                workspace, wait=None, should_stop=lambda: spare_battery and on_battery()
            )
        # The download is forbidden or would be of no use, so this is no fault to warn of.
        say(str(missing_model(workspace)))
    return embedded(workspace)


def embed_some(workspace: Workspace, should_stop: Callable[[], bool]) -> bool:
    """Load the model and embed for a few seconds. Return whether to go on at once."""
    from backtrail.features.search import vectors
    from backtrail.features.search.embedding.choose import needs_download
    from backtrail.features.search.semantic import warm_up

    if needs_download(workspace):
        return False
    warm_up(workspace)
    before = embedded(workspace)
    if before.is_complete or not workspace.settings.background_index:
        return False
    after = vectors.fill_vectors(workspace, budget=_EMBEDDING_SECONDS, should_stop=should_stop)
    return after.embedded > before.embedded and not workspace.warnings and not on_battery()


def embedded(workspace: Workspace) -> "Coverage":
    from backtrail.features.search.vectors import coverage

    return coverage(workspace.store, workspace.settings.embed_model)


def start_background_index(workspace: Workspace, *, deferred: int = 0, embed: bool = True) -> str | None:
    """Start one low-priority `index` if there is work, and return the line that announces it.

    `deferred` is how many sessions the caller's refresh left unread. Without `embed` it uses no model.
    """
    from backtrail.features.search import indexing
    from backtrail.features.search.embedding import files
    from backtrail.features.search.embedding.choose import lacks_runtime, needs_download

    if not workspace.settings.background_index:
        return None
    name = workspace.settings.embed_model
    embed = embed and not lacks_runtime(workspace)
    will_download = embed and needs_download(workspace) and not files.offline_variable(workspace.env)
    embed = will_download or (embed and not needs_download(workspace))
    is_behind = deferred or not workspace.complete or not indexing.is_current(workspace.store)
    if not is_behind and (not embed or embedded(workspace).is_complete):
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
    except (AttributeError, OSError, RuntimeError, SystemError):  # no such sensor, or one that lacks a field
        log_ignored()
        return False
    return battery is not None and battery.power_plugged is False


def step_aside() -> None:
    """Take the lowest priority, and one core where the system can be told so."""
    import psutil

    process = psutil.Process()
    with ignoring(psutil.Error, OSError):
        process.nice(getattr(psutil, "IDLE_PRIORITY_CLASS", _LOWEST_PRIORITY))
    if hasattr(os, "sched_setaffinity"):
        with ignoring(OSError):
            os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
