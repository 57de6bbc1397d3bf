"""What to run when anything looks wrong. It works with bad settings and with a damaged store."""

from collections.abc import Iterable, Iterator, Mapping
from importlib import import_module

from backtrail.base.config import Settings
from backtrail.base.log import log_ignored
from backtrail.core.ingest.new_patterns import refuse_destructive
from backtrail.core.ingest.refresh import RefreshOptions
from backtrail.core.ingest.scan import Progress
from backtrail.core.workspace import Workspace
from backtrail.errors import BacktrailError, InputError
from backtrail.features.doctor import installation, sources, store
from backtrail.features.doctor.containment import contained
from backtrail.model import Check
from backtrail.sources.entry_points import look_again
from backtrail.store.integrity import is_damage

_FEATURES = {
    "search": "features.search",
    "llm": "core.llm",
    "notes": "core.notes",
    "launch": "features.resume",
    "upkeep": "features.upkeep",
    "sync": "features.sync",
}


def diagnose(
    env: Mapping[str, str] | None = None,
    *,
    only: Iterable[str] = (),
    repair: bool = False,
    progress: Progress | None = None,
) -> list[Check]:
    """Check everything or, with `only`, the settings, the store and those sources."""
    only = tuple(only)
    workspace, settings_check = _open(env)
    with workspace:
        workspace.progress = progress
        for name in only:
            workspace.sources.require(name)
        found = [settings_check]
        # With other `exclude` and `redact` values than the user's, nothing may be read or rebuilt.
        may_read = settings_check.status == "ok"
        if repair:
            found += contained("repair", lambda: store.repair_checks(workspace, rebuild=may_read))
        found += (of_store := contained("store", lambda: store.checks(workspace)))
        is_sound = all(check.status != "fail" for check in of_store)
        if may_read and is_sound:
            found += (trouble := contained("refresh", lambda: _refresh(workspace, only)))
            may_read = not trouble
        found += contained("sources", lambda: sources.checks(workspace, only, compare=may_read and is_sound))
        if not only:
            found += contained("installation", lambda: installation.checks(workspace))
            for feature in _FEATURES:
                found += _feature_checks(workspace, feature, is_sound=is_sound)
        clean = workspace.clean.path
        return [Check(clean(c.name), c.status, clean(c.detail), c.fix and clean(c.fix)) for c in found]


def _open(env: Mapping[str, str] | None) -> tuple[Workspace, Check]:
    try:
        workspace = Workspace(env)
        look_again(workspace.paths)
        workspace.sources  # noqa: B018  `sources` and `roots` are checked when it is made
        _try_patterns(workspace)
    except InputError as error:
        fix = "Correct the file. The other checks ran with the default settings, and read no new history."
        return Workspace(env, Settings()), Check("settings", "fail", str(error), fix)
    config = workspace.paths.config
    detail = f"Read {config}." if config.exists() else f"The defaults apply; there is no {config}."
    return workspace, Check("settings", "ok", detail)


def _try_patterns(workspace: Workspace) -> None:
    try:
        if workspace.clean.own:
            refuse_destructive(workspace.store, workspace.clean)
    except InputError:
        raise
    except Exception:  # a store that cannot be read has a check of its own
        log_ignored()
    finally:
        workspace.close()


def _refresh(workspace: Workspace, only: tuple[str, ...]) -> Iterator[Check]:
    if not workspace.refresh(RefreshOptions(sources=only or None)).complete:
        detail = "Another backtrail is reading history, so sessions were not compared with the store."
        yield Check("refresh", "warn", detail, "Run `backtrail doctor` again when it has finished.")


def _feature_checks(workspace: Workspace, feature: str, *, is_sound: bool) -> list[Check]:
    def run() -> Iterator[Check]:
        try:
            yield from import_module(f"backtrail.{_FEATURES[feature]}.health").checks(workspace)
        except Exception as error:
            if is_sound or not (isinstance(error, BacktrailError) or is_damage(error)):
                raise
            yield Check(feature, "warn", "Not fully checked, as the store cannot be used.", "See `store`.")

    return contained(feature, run)
