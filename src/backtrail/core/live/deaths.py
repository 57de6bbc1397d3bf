"""Sessions whose process went away in mid-task, without the tidying up of a clean exit."""

import time
from collections.abc import Collection, Mapping

from backtrail.base.clock import DAY
from backtrail.core.live.signals import Identity
from backtrail.core.workspace import Workspace
from backtrail.sources.base import LiveSignal
from backtrail.store import queue
from backtrail.store.queue import Death
from backtrail.store.sessions import SessionRow, session_by_id, sessions_by_pk

SHOWN_SECONDS = DAY

# A process that cannot be seen from here is taken for dead only after this long a silence.
_SILENT_SECONDS = 10 * 60


def note_death(workspace: Workspace, row: SessionRow, *, certain: bool) -> None:
    """For one that was running at the last look, so that its time is known."""
    if _is_mid_task(row):
        death = Death(row.pk, row.updated_at or 0, time.time(), certain)
        queue.replace_deaths(workspace.store, [], [death])


def recent_deaths(
    workspace: Workspace, running: Collection[Identity], leftovers: Mapping[Identity, LiveSignal]
) -> list[tuple[SessionRow, Death]]:
    """Each is remembered, because the agent's next start sweeps the leftover away."""
    store = workspace.store
    remembered = queue.deaths(store)
    by_pk = {death.session: death for death in remembered}
    rows = sessions_by_pk(store, by_pk) if by_pk else []
    found = {row.pk: (row, by_pk[row.pk]) for row in rows if by_pk[row.pk].as_of == (row.updated_at or 0)}
    for identity, signal in leftovers.items():
        row = session_by_id(store, *identity)
        if row and row.pk not in found and _is_mid_task(row):
            # Nothing records the moment of a death, so its last sign of life stands in.
            as_of = row.updated_at or 0
            at = max(as_of, signal.since or 0)
            if signal.certain or time.time() - at > _SILENT_SECONDS:
                found[row.pk] = row, Death(row.pk, as_of, at, signal.certain)
    cutoff = time.time() - SHOWN_SECONDS
    current = [
        (row, death)
        for row, death in found.values()
        if death.at >= cutoff and (row.source, row.id) not in running
    ]
    queue.replace_deaths(store, remembered, [death for _, death in current])
    return current


def _is_mid_task(row: SessionRow) -> bool:
    return row.ending in ("open", "unanswered") and not row.host
