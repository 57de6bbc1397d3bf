"""The scrubbed mirror of the note files."""

from collections.abc import Collection, Iterable

from msgspec import Struct, json

from backtrail.store.database import Row, Store


class NoteRow(Struct):
    pk: int
    path: str
    title: str
    tags: list[str]
    project_path: str | None
    created_at: float
    text: str
    summary: str | None


_SELECT = f"SELECT {', '.join(NoteRow.__struct_fields__)} FROM notes"


def _to_notes(found: Iterable[Row]) -> list[NoteRow]:
    return [NoteRow(pk, path, title, json.decode(tags), *rest) for pk, path, title, tags, *rest in found]


def fingerprints(store: Store) -> set[str]:
    return {fingerprint for (fingerprint,) in store.rows("SELECT fingerprint FROM notes")}


def remove_notes(store: Store, gone: Collection[str]) -> None:
    with store.transaction():
        store.rows(
            "DELETE FROM notes WHERE fingerprint IN (SELECT value FROM json_each(?))",
            (json.encode(list(gone)).decode(),),
        )


def add_notes(store: Store, notes: Iterable[tuple[str, NoteRow]]) -> None:
    """Each with its fingerprint. One that another process has just added stays as it is."""
    with store.transaction():
        for fingerprint, note in notes:
            # Not REPLACE, which would skip the delete triggers of derived tables.
            store.rows("DELETE FROM notes WHERE path = ? AND fingerprint != ?", (note.path, fingerprint))
            tags = json.encode(note.tags).decode()
            facts = (note.path, fingerprint, note.title, tags, note.project_path, note.created_at)
            store.rows(
                """INSERT OR IGNORE INTO notes
                   (path, fingerprint, title, tags, project_path, created_at, text, summary)
                   VALUES (?, ?, ?, ?, ?, ?, ?, ?)""",
                (*facts, note.text, note.summary),
            )


def all_notes(store: Store) -> list[NoteRow]:
    return _to_notes(store.rows(_SELECT))


def notes_of_project(store: Store, project_path: str, limit: int | None) -> list[NoteRow]:
    """Newest first."""
    query = f"{_SELECT} WHERE project_path = ? ORDER BY created_at DESC, path DESC LIMIT ?"
    return _to_notes(store.rows(query, (project_path, -1 if limit is None else limit)))


def notes_without_folder(store: Store) -> list[tuple[int, str | None, list[str]]]:
    """Notes whose project is unknown, or known by name only: (pk, that name, tags)."""
    found = store.rows(
        r"""SELECT pk, project_path, tags FROM notes
            WHERE (project_path IS NULL AND tags != '[]') OR project_path NOT GLOB '*[/\]*'"""
    )
    return [(pk, name, json.decode(tags)) for pk, name, tags in found]


def set_projects(store: Store, projects: dict[int, str]) -> None:
    with store.transaction():
        store.run_many("UPDATE notes SET project_path = ?2 WHERE pk = ?1", projects.items())


def project_paths(store: Store) -> list[str]:
    """Every project that a stored session belongs to."""
    query = "SELECT DISTINCT coalesce(repository, cwd) AS place FROM sessions WHERE place IS NOT NULL"
    return [path for (path,) in store.rows(query)]
