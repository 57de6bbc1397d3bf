"""Which sessions are no longer worth keeping, and dropping them."""

import os
import time
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from msgspec import Struct

from backtrail.base.clock import DAY
from backtrail.base.log import log_ignored
from backtrail.base.scrub import REDACTED
from backtrail.base.text.prose import count
from backtrail.core.ingest.refresh import RefreshOptions
from backtrail.core.sessions.lookup import is_excluded
from backtrail.core.workspace import Workspace
from backtrail.features.upkeep.erase import no_refresh, purge_store
from backtrail.features.upkeep.volumes import is_out_of_reach
from backtrail.sources.registry import IMPORTED
from backtrail.store import removal, sessions
from backtrail.store.removal import Family
from backtrail.store.sessions import SessionRow, every_session

# Below these, "most of the store" means nothing.
_FEWEST_THAT_ALARM, _FEWEST_ONLY_COPIES_THAT_ALARM = 3, 2


class Verdict(Struct, kw_only=True):
    """It covers the session's subagents too. `only_copy`: no transcript has all that is stored."""

    id: str
    keep: bool
    reason: str
    source: str
    title: str
    project: str | None
    only_copy: bool


class Pruning(Struct, kw_only=True):
    verdicts: list[Verdict]
    dropped: int = 0


def prune(
    workspace: Workspace, *, dry_run: bool = False, confirm: Callable[[list[Verdict]], bool] | None = None
) -> Pruning:
    """Without `confirm` it is unattended: an only copy goes by age alone, and most of the store never goes.

    The verdicts go by what is stored, so it first reads everything, however long that takes.
    """
    workspace.refresh(RefreshOptions(wait=None))
    verdicts = [verdict for verdict, _ in _Judge(workspace, is_attended=bool(confirm)).verdicts()]
    result = Pruning(verdicts=verdicts)
    doomed = {(verdict.source, verdict.id) for verdict in verdicts if not verdict.keep}
    lost = sum(verdict.only_copy and not verdict.keep for verdict in verdicts)
    # A large import would otherwise hide that every agent's session is about to go.
    at_stake = sum(verdict.source not in IMPORTED for verdict in verdicts)
    are_many = len(doomed) >= _FEWEST_THAT_ALARM or lost >= _FEWEST_ONLY_COPIES_THAT_ALARM
    if not confirm and are_many and len(doomed) * 2 > at_stake:
        workspace.warn(
            f"Pruning would drop {len(doomed)} of {count(at_stake, 'session')}, so unattended it "
            "stops and drops none. Check the clock and max_age_days, or confirm it with "
            "`backtrail prune --yes`."
        )
    elif doomed and not dry_run and (not confirm or confirm(verdicts)):
        with no_refresh(workspace), workspace.store.transaction():
            # Judged again, since one may have been pinned or continued meanwhile.
            for verdict, family in _Judge(workspace, is_attended=bool(confirm)).verdicts():
                if not verdict.keep and (verdict.source, verdict.id) in doomed:
                    removal.delete_family(workspace.store, family, "pruned")
                    result.dropped += 1
        purge_store(workspace)
    if lost and result.dropped:
        workspace.warn(f"Pruning dropped the only copy of {count(lost, 'session')}: the transcript is gone.")
    elif lost:
        workspace.warn(
            f"Pruning would drop the only copy of {count(lost, 'session')}. "
            "Keep one with `backtrail pin ID`, or all with `backtrail backup PATH`."
        )
    return result


class _Judge:
    def __init__(self, workspace: Workspace, *, is_attended: bool) -> None:
        self._workspace, self._is_attended = workspace, is_attended
        self._archive = workspace.archive()
        # What `exclude` hides is an only copy that the user cannot see to pin.
        self._rows = [
            row
            for row in every_session(workspace.store)
            if not is_excluded(workspace, row.cwd, row.repository)
        ]
        self._gone: dict[str, bool] = {}

    def verdicts(self) -> list[tuple[Verdict, Family]]:
        judged = []
        for family in removal.families(self._rows):
            head, is_only_copy = family.head, self._archive.is_only_copy(family.members)
            keep, reason = self._decide(family, is_only_copy=is_only_copy)
            verdict = Verdict(
                id=head.id,
                keep=keep,
                reason=reason,
                source=head.source,
                title=head.title,
                project=head.project,
                only_copy=is_only_copy,
            )
            judged.append((verdict, family))
        return judged

    def _decide(self, family: Family, *, is_only_copy: bool) -> tuple[bool, str]:
        limit = self._workspace.settings.max_age_days
        if any(row.pinned_at is not None for row in family.members):
            return True, "pinned"
        if any(todo.is_open for todo in sessions.work_items(self._workspace.store, family.head.pk).todos):
            return True, "has an open todo"
        if family.head.source in IMPORTED and not self._is_attended:
            return True, "imported"
        # A folder that was only renamed looks the same.
        if (self._is_attended or not is_only_copy) and self._project_is_gone(family.head):
            return False, "project directory is gone"
        if (idle := time.time() - family.updated_at) <= limit * DAY:
            return True, f"active within {count(limit, 'day')}"
        return False, f"idle for {count(int(idle // DAY), 'day')}"

    def _project_is_gone(self, row: SessionRow) -> bool:
        places = [place for place in (row.cwd, row.worktree, row.repository) if place]
        if row.host or not places or not all(map(self._is_gone, places)):
            return False
        return bool(row.repository) or not self._was_a_worktree(Path(places[0]))

    def _is_gone(self, place: str) -> bool:
        if place not in self._gone:
            self._gone[place] = not (
                # Another system's path, or one that cleaning altered, says nothing about this disk.
                not os.path.isabs(place)
                or REDACTED in place
                or "\ufffd" in place
                or os.path.exists(place)
                or is_out_of_reach(place)
            )
        return self._gone[place]

    def _was_a_worktree(self, place: Path) -> bool:
        """For one that was removed before it was first read, so that no link to its repository is stored."""
        return any(place.is_relative_to(known) for known in self._registered_worktrees) or any(
            parent.name.endswith("worktrees") and os.path.isdir(parent) for parent in place.parents
        )

    @cached_property
    def _registered_worktrees(self) -> list[Path]:
        found = []
        for repository in {row.repository for row in self._rows if row.repository and not row.host}:
            try:
                for pointer in Path(repository, ".git", "worktrees").glob("*/gitdir"):
                    target = os.fsdecode(pointer.read_bytes()).strip()
                    found.append(Path(os.path.normpath(pointer.parent / target)).parent)
            except OSError:
                log_ignored()
                continue
        return found
