"""Work that was planned in one session and carried out in a fresh one."""

from backtrail.store.database import Store

# The fresh session begins as the plan is approved, and the planning one writes its last row about then.
_SAME_MOMENT_SECONDS = 60
_LONGEST_APPROVAL_SECONDS = 3 * 24 * 3600


def link_handovers(store: Store, session: int) -> None:
    """Either session may be read first."""
    _undo_false_fork(store, session)
    _link_by_plan(store, session)
    store.rows(
        """UPDATE sessions AS planning SET ending = 'finished', pending_key = NULL, revision = revision + 1
           WHERE pk IN (SELECT ?1 UNION SELECT earlier.pk FROM sessions AS later JOIN sessions AS earlier
                        ON earlier.id = later.continued_from AND earlier.source = later.source
                        WHERE later.pk = ?1)
             AND ending IN ('open', 'interrupted')
             AND EXISTS (SELECT 1 FROM sessions AS later
                         WHERE later.continued_from = planning.id AND later.source = planning.source
                           AND later.created_at + ?2 >= planning.updated_at)""",
        (session, _SAME_MOMENT_SECONDS),
    )


def _undo_false_fork(store: Store, session: int) -> None:
    """A store of format 1 has the fresh session as a fork, where its first rows had the other's id."""
    for (revision,) in store.rows(
        """UPDATE sessions SET forked_from = NULL WHERE pk = ? AND forked_from = continued_from
           RETURNING revision""",
        (session,),
    ):
        store.rows(
            "UPDATE turns SET inherited = 0, revision = ? WHERE session = ? AND inherited",
            (revision, session),
        )


def _link_by_plan(store: Store, session: int) -> None:
    """A fresh session that does not name the other still opens with the plan that the other ended on."""
    for later, planning in store.rows(
        """SELECT later.pk, planning.id FROM sessions AS own
           CROSS JOIN sessions AS other ON other.source = own.source AND other.cwd = own.cwd
             AND other.pk != own.pk
           CROSS JOIN sessions AS later ON later.pk IN (own.pk, other.pk) AND later.continued_from IS NULL
           CROSS JOIN sessions AS planning ON planning.pk = own.pk + other.pk - later.pk
           WHERE own.pk = ?1 AND own.plan IS NOT NULL AND other.plan IS NOT NULL
             AND planning.created_at < later.created_at AND later.created_at < planning.updated_at + ?2
             AND (SELECT text FROM turns WHERE session = later.pk AND position = 0 AND kind = 'plan'
                  AND NOT superseded AND NOT inherited)
               = (SELECT text FROM turns WHERE session = planning.pk AND position > 0 AND kind = 'plan'
                  AND NOT superseded ORDER BY position DESC LIMIT 1)""",
        (session, _LONGEST_APPROVAL_SECONDS),
    ):
        store.rows(
            "UPDATE sessions SET continued_from = ?, revision = revision + 1 WHERE pk = ?", (planning, later)
        )
