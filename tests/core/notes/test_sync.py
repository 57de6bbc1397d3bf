import os
from pathlib import Path

from backtrail.core.notes.projects import project_notes
from backtrail.core.notes.sync import sync_notes
from backtrail.store.notes import all_notes
from tests.support.history import git
from tests.support.notes import fake_key, note, write_file, write_note
from tests.support.sandbox import raw_bytes


def mirrored(workspace):
    sync_notes(workspace)
    return sorted(row.text for row in all_notes(workspace.store))


def test_the_mirror_follows_the_files(workspace, home):
    assert mirrored(workspace) == []
    assert not (home / ".notes").exists()
    first, second = write_file(home / ".notes/a.md", "one"), write_file(home / ".notes/b.md", "two")
    assert mirrored(workspace) == ["one", "two"]
    assert sync_notes(workspace) == 0

    before = first.stat()
    write_file(home / "edited", "uno").replace(first)
    os.utime(first, ns=(before.st_atime_ns, before.st_mtime_ns))
    second.unlink()

    assert mirrored(workspace) == ["uno"]


def test_secrets_stay_in_the_file_and_out_of_the_store(workspace, home, state):
    key = fake_key()
    path = write_note(home, f"use {key}", title=f"About {key}", tags=[key], project=f"/code/{key}")
    path.rename(path.with_name(f"{key}.md"))

    assert mirrored(workspace) == ["use «redacted»\n"]
    workspace.close()
    assert key[4:].lower().encode() not in raw_bytes(state).lower()


def test_a_bad_notesrc_warns_and_keeps_the_mirror(workspace, home):
    write_file(home / ".notes/a.md", "one")
    sync_notes(workspace)
    write_file(home / ".notesrc", "{")

    assert mirrored(workspace) == ["one"]
    assert ".notesrc is not valid JSON" in workspace.warnings[0]


def test_a_note_saved_in_a_worktree_belongs_to_its_repository(workspace, history, home):
    repository = history.repository()
    git(repository, "worktree", "add", home / "branch")

    saved = note("create", "--input", "-", "--title", "Here", input="**Keep** it.", cwd=home / "branch")
    note("create", "--input", "-", "--project", "", input="Nowhere", cwd=repository)
    note("create", "--input", "-", input="At home")
    sync_notes(workspace)

    assert 'project: "~/code/shop"\n' in Path(saved["path"]).read_text()
    assert [(n.title, n.excerpt) for n in project_notes(workspace, str(repository))] == [("Here", "Keep it.")]


def test_a_tag_or_a_name_ties_a_note_once_one_project_has_that_name(workspace, history, home):
    write_note(home, "tagged", ago=100, tags=["decision", "rates-api"])
    write_note(home, "named", ago=200, project="Rates API")
    write_note(home, "elsewhere", tags=["rates-api"], project="/srv/other")
    write_note(home, "unclear", tags=["web"])
    sync_notes(workspace)
    folders = [history.project(name) for name in ("rates_api", "decision", "a/web", "b/web")]
    for folder in folders:
        history.claude("hello there", cwd=folder)
    workspace.refresh()
    sync_notes(workspace)

    found = [[each.excerpt for each in project_notes(workspace, str(folder))] for folder in folders]
    assert found == [["tagged", "named"], [], [], []]
