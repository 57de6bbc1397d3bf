import os

import pytest

from backtrail.core.notes.browse import read_note, recent_notes, tag_counts
from backtrail.core.notes.folder import notes_root
from backtrail.core.notes.reading import load_notes, local_date
from backtrail.errors import InputError
from tests.support.history import DAY
from tests.support.notes import fake_key, note, write_file, write_note

CLEAN = '---\ntitle: "Café choice"\ntags: ["job-queue", "decision"]\nsummary: "We keep it."\n---\n\nBody é.\n'
YAML = """---
# written by hand
title: 'Café choice'  # a comment

aliases:
  - other: name
tags:
- Job Queue
- "decision"
summary: >
  We keep
  it.
...
Body é.
"""
SAME_NOTE = {
    "bom": CLEAN.encode("utf-8-sig"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "utf-16": CLEAN.encode("utf-16"),
    "cp1252": CLEAN.encode("cp1252"),
    "blank line first": "\n" + CLEAN,
    "yaml": YAML,
    "yaml with crlf": YAML.replace("\n", "\r\n"),
    "bare": "---\ntitle: Café choice\ntags: [Job Queue, decision] # 2\nsummary: We keep it.\n---\nBody é.\n",
    "flow list over lines": CLEAN.replace('["job-queue", ', '[\n  "job-queue",\n  ').replace('"]', '"\n]'),
    "hash tags": CLEAN.replace('["job-queue", "decision"]', "#job-queue #decision"),
    "legacy category": CLEAN.replace('["job-queue", "decision"]', "job_queue\ncategory: decision"),
}


@pytest.mark.parametrize("form", SAME_NOTE)
def test_a_note_reads_the_same_however_it_was_saved(workspace, home, form):
    write_file(home / ".notes/a.md", SAME_NOTE[form])

    [read] = load_notes(workspace)

    assert (read.title, read.tags, read.summary) == ("Café choice", ["job-queue", "decision"], "We keep it.")
    assert read.body == "Body é.\n"


@pytest.mark.parametrize(
    ("text", "title", "body"),
    [
        ("# Heading\n\nText", "plain", "# Heading\n\nText"),
        ("---\ntitle: x\nnever closed", "plain", "---\ntitle: x\nnever closed"),
        ("---\nJust a sentence\n---\nMore", "plain", "---\nJust a sentence\n---\nMore"),
        ("---\ntitle: Fix: issue #3\n---\nText", "Fix: issue #3", "Text"),
        ('---\ntitle: "C:\\dir"\n---\nText', "C:\\dir", "Text"),
        ("---\ntitle: T\ntags:\n  - [unclosed\n---\nText", "T", "Text"),
    ],
)
def test_odd_front_matter_loses_no_text(workspace, home, text, title, body):
    write_file(home / ".notes/plain.md", text)

    assert [(read.title, read.body) for read in load_notes(workspace)] == [(title, body)]


@pytest.mark.parametrize(
    ("name", "date"),
    [
        ("2026-03-09/14-05-07-12.md", "2026-03-09T14:05:07"),
        ("old/2025-01-02-030405-a-slug.md", "2025-01-02T03:04:05"),
        ("2026-13-45/14-05-07.md", "2001-09-09T01:46:40"),
        ("deep/er/idea.md", "2001-09-09T01:46:40"),
    ],
)
def test_the_date_comes_from_the_name_or_else_the_file(home, name, date):
    os.utime(write_file(home / ".notes" / name, "---\ndate: 1999-01-01T00:00:00\n---\nx"), (10**9, 10**9))

    assert [each["date"] for each in note("recent", "--days", 10**12)] == [date]


def test_recent_is_newest_first_and_cuts_long_notes(home):
    write_note(home, "too old", ago=8 * DAY)
    long = write_note(home, "x" * 1500, ago=2 * DAY, title="Long", tags=["a"], summary="In short.")
    short = write_note(home, "short", title="Short")

    newest, older = note("recent")

    assert (newest["path"], newest["text"], newest["truncated"]) == (str(short), "short\n", False)
    assert older == {
        "path": str(long),
        "date": f"{long.parent.name}T{long.stem.replace('-', ':')}",
        "title": "Long",
        "tags": ["a"],
        "summary": "In short.",
        "text": "x" * 300,
        "truncated": True,
    }


def test_notes_of_one_second_keep_their_order(workspace, home):
    for suffix in ("", "-2", "-10"):
        write_file(home / f".notes/2026-03-09/14-05-07{suffix}.md", f"note{suffix}")

    found = recent_notes(workspace, 36_500)

    assert [each.text for each in found] == ["note-10", "note-2", "note"]
    assert {each.date for each in found} == {local_date(next(load_notes(workspace)).created_at)}


def test_a_tag_filter_needs_every_tag(workspace, home):
    write_note(home, "both", tags=["job-queue", "decision"])
    write_note(home, "one", tags=["decision"], category="project_notes")

    assert [each.text for each in recent_notes(workspace, tags=["Job Queue", "DECISION"])] == ["both\n"]
    assert recent_notes(workspace, tags=["!!"]) == []
    assert note("tags") == [
        {"tag": "decision", "count": 2},
        {"tag": "job-queue", "count": 1},
        {"tag": "project-notes", "count": 1},
    ]


def test_only_markdown_inside_the_root_and_outside_raw_is_a_note(workspace, home):
    root = home / ".notes"
    write_file(root / "real.md", "real")
    for name in (".raw/conversations/x.md", "real.embedding", "._real.md", "folder.md/x.txt"):
        write_file(root / name, "not a note")
    write_file(root / "empty.md", "")
    write_file(root / "picture.md", b"\x89PNG\0\0\0\r" + bytes(range(256)))
    (root / "link.md").symlink_to(write_file(home / "outside/secret.md", "outside"))
    (root / "linked").symlink_to(home / "outside")
    os.mkfifo(root / "pipe.md")

    assert [each.body for each in load_notes(workspace)] == ["real"]
    assert ["picture.md is not text" in warning for warning in workspace.warnings] == [True]


def test_read_gives_the_whole_file_and_scrubs_it_on_request(home):
    path = write_note(home, f"key {fake_key()}", summary="S", tags=[fake_key()])
    typed = f"~/{path.relative_to(home)}"

    assert note("read", "--path", typed) == {"path": typed, "summary": "S", "content": path.read_text()}
    assert fake_key() not in note("read", "--redact", "--path", path.name, cwd=path.parent)["content"]
    assert [(each["text"], each["tags"]) for each in note("recent")] == [("key «redacted»\n", [])]


@pytest.mark.parametrize(
    ("path", "reason"),
    [
        ("outside.md", "is outside"),
        (".notes/../outside.md", "is outside"),
        (".notes-2/a.md", "is outside"),
        (".notes/link.md", "is outside"),
        (".notes/up/outside.md", "is outside"),
        (".notes/.raw/a.md", "is a raw import"),
        (".notes/raw-link.md", "is a raw import"),
        (".notes/a.embedding", "is not a Markdown note"),
        (".notes/a\0.md", "is not a path"),
    ],
)
def test_read_refuses_what_is_not_a_note(workspace, home, path, reason):
    for name in ("outside.md", ".notes-2/a.md", ".notes/.raw/a.md", ".notes/a.embedding"):
        write_file(home / name, "private")
    for name, target in (("link.md", "outside.md"), ("up", "."), ("raw-link.md", ".notes/.raw/a.md")):
        (home / ".notes" / name).symlink_to(home / target)

    with pytest.raises(InputError) as refused:
        read_note(workspace, path)

    assert str(refused.value).startswith(f"Refused: {path} {reason}")


def test_reading_a_missing_note_is_bad_input():
    assert "No such file" in note("read", "--path", ".notes/gone.md", code=2)["error"]


def test_the_root_may_be_a_link(workspace, home):
    write_file(home / "synced/a.md", "text")
    (home / ".notes").symlink_to(home / "synced")

    assert [read_note(workspace, each.path).content for each in load_notes(workspace)] == ["text"]


@pytest.mark.parametrize(
    ("rc", "folder"),
    [
        ("{}", ".notes"),
        ('{"notes_folder": null}', ".notes"),
        ('\ufeff{"notes_folder": "~/My Notes"}\r\n', "My Notes"),
        ('{"notes_folder": "relative"}', "relative"),
    ],
)
def test_notesrc_names_the_root(home, monkeypatch, rc, folder):
    write_file(home / ".notesrc", rc)
    monkeypatch.chdir("/")

    assert notes_root(home) == home / folder


@pytest.mark.parametrize("rc", ["", "{oops", "[]", '{"notes_folder": " "}', '{"notes_folder": 3}'])
def test_a_bad_notesrc_is_an_error_and_never_a_fallback(home, rc):
    write_file(home / ".notesrc", rc)

    assert ".notesrc" in note("create", "--input", "-", input="text", code=2)["error"]
    assert not (home / ".notes").exists()


def test_looking_creates_nothing(workspace, home):
    assert (recent_notes(workspace), tag_counts(workspace)) == ([], [])
    assert list(home.iterdir()) == []
