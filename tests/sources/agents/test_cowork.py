import json
import uuid

import pytest

from backtrail.core.workspace import Workspace
from tests.support.history import HOUR, ClaudeTranscript
from tests.support.reading import changes, listed, read, said, warnings

MAC = "Library/Application Support/Claude"
SANDBOX = "/sessions/calm-red-fox"


def task(home, app=MAC, **about):
    session_id = str(uuid.uuid4())
    folder = home / app / "local-agent-mode-sessions/account/organisation" / f"local_{uuid.uuid4()}"
    path = folder / ".claude/projects/-sessions-calm-red-fox" / f"{session_id}.jsonl"
    session = ClaudeTranscript(path, session_id, SANDBOX, HOUR)
    session.about = folder.with_suffix(".json")
    session.about.write_text(json.dumps({"cliSessionId": session_id, **about}))
    return session.prompt("<uploaded_files>a.pdf</uploaded_files>\nsummarise the contracts").reply("Done.")


def statuses():
    with Workspace() as workspace:
        return {check.name: check.status for check in workspace.sources.on_this_machine("cowork").checks()}


@pytest.mark.parametrize(
    "app",
    [
        MAC,
        ".config/Claude",
        "AppData/Roaming/Claude",
        "AppData/Local/Packages/Claude_pzs8sxrjxfjjc/LocalCache/Roaming/Claude",
    ],
)
def test_a_task_is_found_on_every_system(home, app):
    session = task(home, app, title="Supplier contracts")
    child = session.subagent("read one", "Read.")
    shown = read(session)

    assert (shown.source, shown.title, said(shown)) == (
        "cowork",
        "Supplier contracts",
        ["summarise the contracts"],
    )
    assert (shown.cwd, shown.resumable, shown.subagent_ids) == (None, False, [child.id])
    assert (listed(), warnings(), statuses()) == ([session.id], [], {"cowork: format": "ok"})


def test_the_project_and_its_files_have_their_paths_outside_the_sandbox(home):
    session = task(home, userSelectedFolders=["/Users/dev/legal", "/Users/dev/drafts"])
    session.edit("mnt/drafts/terms.md", old="a", new="b").edit("mnt/outputs/summary.md").edit("scratch.py")
    outputs = session.about.with_suffix("") / "outputs"

    shown = read(session)
    assert shown.cwd == "/Users/dev/legal"
    assert shown.files_edited == [
        "/Users/dev/drafts/terms.md",
        f"{outputs}/summary.md",
        f"{SANDBOX}/scratch.py",
    ]
    assert [edit.path for edit in changes(session).edits] == shown.files_edited


def test_renaming_and_archiving_are_noticed(home):
    session = task(home, title="New session")
    assert read(session).native_title is None

    session.about.write_text(json.dumps({"title": "Contracts", "isArchived": True}))
    assert (read(session).title, listed(), listed(everything=True)) == ("Contracts", [], [session.id])


@pytest.mark.parametrize("about", ['{"title": "Contr', '{"title": 7, "userSelectedFolders": [null, {}]}'])
def test_damage_costs_only_the_damaged_record(home, about):
    session = task(home).append("broken\n").prompt("and the leases").append('{"type": "us')
    session.about.write_text(about)

    assert said(read(session)) == ["summarise the contracts", "and the leases"]


def test_doctor_notices_a_task_without_its_transcript(home):
    task(home).path.unlink()
    assert statuses() == {"cowork: tasks": "warn"}
