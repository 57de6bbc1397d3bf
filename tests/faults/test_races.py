import json
import os
import threading

import pytest

from backtrail.core.workspace import Workspace
from backtrail.features.search.indexing import catch_up
from backtrail.sources.agents.claude_code.transcript import Transcript
from tests.support.faults import busy_history, content
from tests.support.sandbox import raw_bytes, texts


def at_once(cli, *commands):
    processes = [cli.start(*command, "--json") for command in commands]
    answers = [process.communicate(timeout=300) for process in processes]
    assert [process.returncode for process in processes] == [0] * len(commands), answers
    return [json.loads(out) for out, _ in answers]


def clean_content(cli, tmp_path):
    env = {**os.environ, "BACKTRAIL_HOME": str(tmp_path / "clean")}
    cli.run("index", env=env)
    return content(env)


def test_eight_commands_at_once_on_a_new_store_all_answer_in_full(history, tmp_path, cli):
    sessions = busy_history(history)

    listed, found, shown, checked, *_ = at_once(
        cli,
        ("list", "--all"),
        ("search", "topic5"),
        ("show", sessions[4].id),
        ("doctor",),
        ("index",),
        ("index", "--full"),
        ("recap", "--no-open", "--no-llm"),
        ("backup", tmp_path / "copy.db"),
    )

    assert (listed["total"], found["hits"][0]["id"], shown["message_count"]) == (13, sessions[5].id, 24)
    assert checked["ok"]
    cli.run("index")
    assert content() == clean_content(cli, tmp_path)


def test_eight_commands_that_write_at_once_all_take_effect(history, state, cli):
    sessions = busy_history(history)
    secret = history.claude("the zanzibarq merger", "Noted.")
    cli.run("index")

    at_once(
        cli,
        ("forget", secret.id, "--yes"),
        ("index", "--full"),
        ("doctor", "--repair"),
        ("search", "zanzibarq"),
        ("prune",),
        *(("pin", session.id) for session in sessions[:3]),
    )

    listed = cli.sessions("--all")
    assert {each["id"] for each in listed if each["pinned"]} == {session.id for session in sessions[:3]}
    assert len(listed) == 13
    assert b"nzibar" not in raw_bytes(state)


def test_sources_that_grow_by_half_lines_during_refreshes_end_like_a_clean_read(history, tmp_path, cli):
    sessions = busy_history(history)
    whole = {session.path: session.path.read_bytes() for session in sessions}
    for path in whole:
        path.write_bytes(b"")
    refreshed = threading.Semaphore(0)

    def write():
        for step, start in enumerate(range(0, max(map(len, whole.values())), 997)):
            for session in sessions:
                session.append(whole[session.path][start : start + 997])
            if step % 4 == 0:
                refreshed.acquire(timeout=60)

    (writer := threading.Thread(target=write)).start()
    with Workspace() as workspace:
        while writer.is_alive():
            refreshed.release()
            workspace.refresh()
            catch_up(workspace)
    cli.run("index")

    assert content() == clean_content(cli, tmp_path)


@pytest.mark.parametrize("change", ["appended", "replaced", "rewritten in place", "cut short", "deleted"])
def test_a_transcript_that_changes_in_the_middle_of_its_read(change, history, workspace, monkeypatch, cli):
    # Longer than the reader's buffer, so that it sees part of the file before the change and part after.
    session = history.claude("first", "One.").shell("make", "x" * 1_500_000).prompt("second").reply("Two.")
    other = history.claude("another", "Done.", cwd=history.project("other"))
    expected, rewritten = ["first", "second"], session.path.read_bytes().replace(b'"first"', b'"FIRST"')
    translate, pending = Transcript.translate, [change]

    def change_once(self, record):
        if record.session_id == session.id and pending:
            match pending.pop():
                case "appended":
                    session.prompt("third")
                case "replaced":
                    session.path.with_name("next").write_bytes(rewritten)
                    session.path.with_name("next").replace(session.path)
                case "rewritten in place":
                    session.path.write_bytes(rewritten)
                case "cut short":
                    os.truncate(session.path, 1_200_000)
                case "deleted":
                    session.path.unlink()
        return translate(self, record)

    monkeypatch.setattr(Transcript, "translate", change_once)
    workspace.refresh()

    after = {"appended": [*expected, "third"], "cut short": ["first"], "deleted": expected}
    assert not pending
    assert texts(cli.show(session), "user") == after.get(change, ["FIRST", "second"])
    assert texts(cli.show(other), "user") == ["another"]
