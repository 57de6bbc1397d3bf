import hashlib
import json
import re
from pathlib import Path

import pytest

from backtrail.core.notes import health
from backtrail.core.notes.limits import MAX_IMPORT_BYTES
from backtrail.core.notes.raw import import_conversation
from tests.support.notes import fake_key, note, write_file, write_note
from tests.support.sandbox import snapshot


def test_import_keeps_the_exact_bytes_with_their_checksum(home):
    content = f"\ufeffA: größe?\r\nB: {fake_key()}\r".encode()

    done = note("import", "--input", write_file(home / "chat.txt", content), "--original-date", "last May")

    name = done["conversation_id"]
    folder = home / ".notes/.raw/conversations" / name
    block = f"Original conversation date: last May\nSource conversation: {name}"
    assert re.fullmatch(r"conv-\d{8}T\d{6}-[0-9a-f]{8}", name)
    assert done.pop("next_action").endswith(f"\n{block}")
    assert done == {
        "status": "raw_saved",
        "agent_processing_required": True,
        "conversation_id": name,
        "transcript_path": str(folder / "conversation.txt"),
        "metadata_path": str(folder / "metadata.json"),
        "source_block_for_notes": block,
    }
    assert (folder / "conversation.txt").read_bytes() == content
    metadata = json.loads((folder / "metadata.json").read_text())
    assert re.sub("[-:]", "", metadata.pop("imported_at")) == name[5:20]
    assert metadata == {
        "conversation_id": name,
        "original_date": "last May",
        "title": None,
        "character_count": len(content.decode()),
        "sha256": hashlib.sha256(content).hexdigest(),
    }
    assert list(folder.parent.iterdir()) == [folder]


def test_a_blank_or_oversized_conversation_is_refused(home):
    with (home / "huge.txt").open("wb") as file:
        file.truncate(MAX_IMPORT_BYTES + 1)

    assert note("import", "--input", "-", input="\n", code=2) == {
        "error": "conversation content cannot be empty"
    }
    assert "limit of 100 MB" in note("import", "--input", "huge.txt", code=2)["error"]
    assert not (home / ".notes").exists()


def test_a_stored_session_is_imported_by_its_id(history):
    session = history.claude(f"Deploy with {fake_key()}").shell("make deploy").reply("Deployed on Fly.")

    done = note("import", "--session", session.id[:8])

    text = Path(done["transcript_path"]).read_text()
    assert re.findall(r"^\[turn \d, (\w+).*\n(.*)", text, re.MULTILINE) == [
        ("user", "Deploy with «redacted»"),
        ("Bash", "make deploy"),
        ("assistant", "Deployed on Fly."),
    ]
    assert done["source_block_for_notes"].startswith("Original conversation date: 20")
    assert "No session id starts" in note("import", "--session", "nope", code=2)["error"]


@pytest.mark.parametrize(
    ("name", "content", "detail"),
    [
        ("conversation.txt", "changed", "does not match its checksum"),
        ("conversation.txt", None, "conversation.txt is missing"),
        ("metadata.json", "[]", "has no checksum"),
    ],
)
def test_doctor_finds_a_damaged_import(workspace, home, name, content, detail):
    write_note(home, "a note")
    import_conversation(workspace, "sound")
    path = Path(import_conversation(workspace, "damaged").transcript_path).with_name(name)
    assert [check.status for check in health.checks(workspace)] == ["ok", "ok"]

    path.unlink() if content is None else path.write_text(content)
    before = snapshot(home)

    _, imports = health.checks(workspace)
    assert imports.status == "fail"
    assert all(part in imports.detail for part in ("1 of 2", path.parent.name, detail))
    assert snapshot(home) == before


def test_doctor_accepts_no_notes_and_fails_a_bad_notesrc(workspace, home):
    assert [check.status for check in health.checks(workspace)] == ["ok"]
    write_file(home / ".notesrc", "[]")
    assert [check.status for check in health.checks(workspace)] == ["fail"]
