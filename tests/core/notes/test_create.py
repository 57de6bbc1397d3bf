import errno
import os
import re
import resource
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from backtrail.core.notes.create import create_note
from backtrail.core.notes.front_matter import split_front_matter
from backtrail.core.notes.limits import MAX_NOTE_BYTES
from tests.support.notes import fake_key, note, write_file


def create(text, *arguments, **options):
    return note("create", "--input", "-", *arguments, input=text, **options)


def test_a_note_is_written_in_agent_notes_layout(home):
    tags = ("--tag", "Job Queue", "--tag", "decision")
    saved = create("We keep SQLite.", "--title", 'Größe "x"', *tags, "--summary", "Keep it.")

    path = Path(saved["path"])
    assert saved == {
        "path": str(path),
        "title": 'Größe "x"',
        "tags": ["job-queue", "decision"],
        "summary": "Keep it.",
        "embedded": False,
        "warning": None,
    }
    assert re.fullmatch(r"\d{4}-\d\d-\d\d/\d\d-\d\d-\d\d\.md", str(path.relative_to(home / ".notes")))
    date = f"{path.parent.name}T{path.stem.replace('-', ':')}"
    assert path.read_text() == (
        f'---\ntitle: "Größe \\"x\\""\ndate: {date}\ntags: ["job-queue", "decision"]\n'
        'summary: "Keep it."\n---\n\nWe keep SQLite.\n'
    )
    assert [each for each in (home / ".notes").rglob("*") if each.is_file()] == [path]
    assert [each.stat().st_mode & 0o777 for each in (path, *path.parents[:2])] == [0o600, 0o700, 0o700]


def test_the_default_title_and_the_name_are_in_local_time(monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    saved = create("x")

    path = Path(saved["path"])
    named = datetime.fromisoformat(f"{path.parent.name}T{path.stem.replace('-', ':')}+09:00")
    assert abs(named.timestamp() - path.stat().st_mtime) < 600
    assert saved["title"] == named.strftime("%-I:%M:%S %p - %B %-d, %Y")
    assert "tags" not in path.read_text()


@pytest.mark.parametrize(
    ("given_tags", "kept", "warning"),
    [
        (
            ["Job Queue", "C++", "Größe", "job_queue", "日本 語"],
            ["job-queue", "c", "grösse", "日本-語"],
            None,
        ),
        (["!!", " ", 7, "ok"], ["ok"], "Blank or invalid tags were removed."),
        (["a" * 39 + " bc"], ["a" * 39], "Long tags were shortened to 40 characters."),
        (list("abcdefghi"), list("abcdefgh"), "Only the first 8 tags were kept."),
        ([fake_key(), "ok"], ["ok"], "Blank or invalid tags were removed."),
    ],
)
def test_bad_tags_never_block_a_save(workspace, given_tags, kept, warning):
    saved = create_note(workspace, "text", tags=given_tags)

    assert (saved.tags, saved.warning) == (kept, warning)


def test_a_blank_summary_is_dropped_with_a_warning(workspace):
    saved = create_note(workspace, "text", summary="  ")

    assert (saved.summary, saved.warning) == (None, "The blank summary was left out.")


@given(title=st.text(min_size=1).filter(str.strip), body=st.text(min_size=1))
def test_any_title_and_body_read_back(workspace, title, body):
    content = f"---\nx{body}"
    fields, read = split_front_matter(
        Path(create_note(workspace, content, title=title).path).read_bytes().decode()
    )

    assert (fields, read) == ({"title": title}, f"{content}\n")


def test_content_is_saved_as_given_but_for_a_byte_order_mark(home):
    source = write_file(home / "in.md", f"\ufeffkey {fake_key()}\r\n\x1b[1m\r\n")

    saved = note("create", "--input", source)

    assert Path(saved["path"]).read_bytes().endswith(f"---\n\nkey {fake_key()}\r\n\x1b[1m\r\n\n".encode())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b" \n", "note content cannot be empty"),
        (b"caf\xe9", "input must be valid UTF-8: in.md"),
        ("plain words".encode("utf-16-le"), "input must be valid UTF-8: in.md"),
        (b"x" * (MAX_NOTE_BYTES + 1), "note content is larger than the limit of 2 MB"),
    ],
    ids=["blank", "latin-1", "utf-16", "large"],
)
def test_unusable_content_is_refused_and_nothing_is_made(home, content, message):
    write_file(home / "in.md", content)

    assert note("create", "--input", "in.md", code=2)["error"].startswith(message)
    assert not (home / ".notes").exists()


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        ((), 2, "Missing command"),
        (("make",), 2, "No such command"),
        (("create",), 2, "--input"),
        (("recent", "--days", "soon"), 2, "--days"),
        (("create", "--input", "absent.md"), 1, "No such file or directory"),
        (("import",), 2, "either --input or --session"),
    ],
)
def test_errors_are_json_on_stdout(arguments, code, message):
    assert message in note(*arguments, code=code)["error"]


def test_the_text_the_query_and_the_path_can_be_plain_arguments():
    path = note("create", "use pnpm", "--summary", "The package manager.")["path"]

    for words in (["pnpm"], ["package", "manager"]):
        assert [(hit["path"], hit["summary"]) for hit in note("search", *words)] == [
            (path, "The package manager.")
        ]
    assert note("read", path)["content"].endswith("\nuse pnpm\n")


def test_a_damaged_store_does_not_cost_the_note(state):
    write_file(state / "store.db", b"not a database" * 500)

    saved = create("Still here.")

    assert saved["embedded"] is False
    assert note("read", "--path", saved["path"])["content"].endswith("Still here.\n")
    assert [each["text"] for each in note("recent")] == ["Still here.\n"]


def test_fifty_concurrent_creates_give_fifty_whole_notes(home, cli):
    bodies = [f"note {number} " * 2000 for number in range(50)]
    processes = [cli.start("note", "create", "--input", "-", stdin=subprocess.PIPE) for _ in bodies]
    with ThreadPoolExecutor(len(bodies)) as pool:
        list(pool.map(lambda process, body: process.communicate(body), processes, bodies))

    assert [process.returncode for process in processes] == [0] * 50
    files = [path for path in (home / ".notes").rglob("*") if path.is_file()]
    assert sorted(split_front_matter(path.read_text())[1] for path in files) == sorted(
        f"{body}\n" for body in bodies
    )


KILLED_AT_STEP = """
import os, sys
from backtrail.core.notes.create import create_note
from backtrail.core.workspace import Workspace

workspace, left = Workspace(), int(sys.argv[1])
def count_down(frame, event, function):
    global left
    if event == "c_return" and function.__name__ in ("open", "write", "flush", "fsync", "link", "unlink"):
        left -= 1
        if not left:
            os.kill(os.getpid(), 9)
sys.setprofile(count_down)
create_note(workspace, "x" * 100_000 + "END")
"""


def test_kill_9_after_any_step_leaves_a_whole_note_or_none(home):
    (home / ".notes").mkdir()
    notes_after_each_kill = []
    while (
        code := subprocess.call([sys.executable, "-c", KILLED_AT_STEP, str(len(notes_after_each_kill) + 1)])
    ) == -signal.SIGKILL:
        notes_after_each_kill.append(len(list((home / ".notes").rglob("*.md"))))

    assert code == 0
    assert notes_after_each_kill[0] == 0 < notes_after_each_kill[-1]
    assert all(path.read_text().endswith("xEND\n") for path in (home / ".notes").rglob("*.md"))


def test_a_full_disk_is_reported_and_leaves_nothing(home):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    failed = create("x" * 100_000, code=1, preexec_fn=limit_file_size)

    assert "nothing was saved" in failed["error"]
    assert list((home / ".notes").iterdir()) == []


def test_names_are_exclusive_where_there_are_no_hard_links(workspace, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(os, "link", refuse)
    paths = [Path(create_note(workspace, f"note {number}").path) for number in range(5)]

    assert [split_front_matter(path.read_text())[1] for path in paths] == [f"note {n}\n" for n in range(5)]


def test_only_abandoned_drafts_are_cleared_away(workspace, home):
    old, fresh, theirs = (
        write_file(home / ".notes" / name, "half")
        for name in (".backtrail-draft-1", ".backtrail-draft-2", ".x.tmp")
    )
    for path in (old, theirs):
        os.utime(path, (0, 0))

    create_note(workspace, "text")

    assert [path.exists() for path in (old, fresh, theirs)] == [False, True, True]
