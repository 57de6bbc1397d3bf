import json
from hashlib import sha256

import pytest

from backtrail.sources.agents.gemini import Gemini
from backtrail.sources.base import Root
from tests.support.terminal_agents import CWD, GeminiSession, new_id, read, said

ACCEPTED = "Got it. Thanks for the additional context!"


def older_chat(home, cwd, key, *messages, name="session-2025-01-01T00-00-old.json", folder=None):
    digest = sha256(str(cwd).encode()).hexdigest()
    path = home / ".gemini/tmp" / (folder or digest) / "chats" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"sessionId": key, "projectHash": digest, "messages": messages}, indent=2))
    return path


def message(kind, content, **fields):
    return {"id": content, "timestamp": "2025-01-01T00:00:00Z", "type": kind, "content": content} | fields


@pytest.mark.parametrize(("is_known", "kept"), [(True, ["one", "two"]), (False, [])])
def test_a_rewind_withdraws_the_message_and_all_later_ones(is_known, kept, home):
    session = GeminiSession(home).prompt("one").reply("two").prompt("wrong")
    target = session.last if is_known else "unknown"
    read(session.edit("a.py").reply("Edited."))

    shown = read(session.write({"$rewindTo": target}).prompt("right"))

    assert (said(shown), shown["files_edited"]) == ([*kept, "right"], [])
    assert said(shown, superseded=True)[-3:] == ["wrong", "a.py", "Edited."]


def test_patches_update_reorder_and_remove(home):
    session = GeminiSession(home)
    one, two, three = session.prompt("one").last, session.reply("two").last, session.reply("three").last
    call = session.call("run_shell_command", {"command": "ls"}).last
    answer = [{"functionResponse": {"id": "call_0", "response": {"output": "new"}}}]
    session.result("old").write({"$patch": {"id": one, "content": [{"text": "ONE"}]}})
    session.write({"$patch": {"updates": [{"id": call, "toolCalls": [{"id": "call_0", "result": answer}]}]}})
    shown = read(session.write({"$patch": {"removeIds": [three], "orderIds": [one, call, two]}}))
    assert (said(shown), shown["turns"][1]["output"]) == (["ONE", "ls", "two"], "new")


def test_setting_the_messages_replaces_them(home):
    session = GeminiSession(home).prompt("one")
    kept = session.record
    session.reply("two").write({"$set": {"messages": [kept, message("gemini", "other")]}})
    assert said(read(session)) == ["one", "other"]


@pytest.mark.parametrize("by_patch", [True, False])
def test_compression_keeps_the_originals_and_adds_nothing(by_patch, home):
    session = GeminiSession(home)
    originals = [session.prompt("one").last, session.reply("two").last]
    copies = [message("user", "Summary"), message("gemini", ACCEPTED), message("gemini", "two")]
    session.write({"$set": {"sessionId": session.id}})
    for record in (
        [*copies, {"$patch": {"removeIds": originals}}] if by_patch else [{"$set": {"messages": copies}}]
    ):
        session.write(record)
    shown = read(session.prompt("three"))
    assert (said(shown), said(shown, superseded=True)) == (["one", "two", "three"], [])


def test_a_resume_is_not_taken_for_compression(home):
    session = GeminiSession(home).prompt("one").call("run_shell_command", {"command": "make"})
    session.write({"$set": {"sessionId": session.id}})
    session.message("gemini", "[The previous response was interrupted before it completed.]", tokens=None)
    assert read(session)["ending"] == "open"
    session.prompt("two").reply("three").write({"$patch": {"removeIds": ["context"]}})
    assert said(read(session)) == ["one", "make", "two", "three"]


def test_a_prompt_that_hit_the_limit_stays_although_the_client_drops_it(home):
    session = GeminiSession(home).prompt("one").reply("two")
    session.prompt("the next step").write({"$patch": {"removeIds": [session.last]}})
    session.fail("[API Error: You have exhausted your daily quota on this model.]")
    session.write({"$set": {"sessionId": session.id}}).write({"$patch": {"removeIds": [session.last]}})
    shown = read(session)
    assert (said(shown, role="user"), shown["ending"]) == (["one", "the next step"], "limit")


def test_only_what_was_typed_is_a_prompt(home):
    session = GeminiSession(home).prompt("<hook_context>be brief</hook_context>hello")
    typed = [
        {"sessionId": session.id, "message": text, "timestamp": session.tick()}
        for text in ("/stats", "/etc/x")
    ]
    (session.project / "logs.json").write_text(json.dumps(typed))
    session.prompt(
        "I ran the following shell command:\n```sh\ngit branch\n```\n\nThis produced:\n```\nmain\n```"
    )
    session.message("user", [{"text": "expanded template"}], displayContent=[{"text": "see @a.md"}])
    shown = read(session)
    assert (said(shown, role="user"), said(shown, role="command")) == (
        ["hello", "see @a.md"],
        ["/stats", "!git branch"],
    )


def test_todos_are_the_last_list_that_was_written(home):
    session = GeminiSession(home).prompt("go")
    for text, ok in (("kept", True), ("refused", False)):
        session.call("write_todos", {"todos": [{"description": text, "status": "blocked"}]}).result("x", ok)
    assert read(session)["todos"] == [{"text": "kept", "status": "open"}]


def test_the_folder_can_come_from_the_list_of_projects(home):
    session = GeminiSession(home).prompt("hi")
    (session.project / ".project_root").unlink()
    assert (read(session)["cwd"], read(session)["resumable"]) == (None, False)
    (home / ".gemini/projects.json").write_text(json.dumps({"projects": {CWD: "shop"}}))
    assert read(session)["cwd"] == CWD


def test_an_older_chats_folder_is_found_by_its_hash(home, history):
    near, far, project = new_id(), new_id(), history.project("café")
    older_chat(home, project, near, message("user", "hi"))
    call = {"name": "read_file", "args": {"absolute_path": "/srv/app/src/a.py"}}
    older_chat(home, "/srv/app", far, message("user", "hi"), message("gemini", "ok", toolCalls=[call]))
    assert (read(near)["cwd"], read(far)["cwd"]) == (str(project), "/srv/app")


def test_the_three_files_of_an_upgraded_chat_are_one_session(home, cli):
    session = GeminiSession(home).prompt("converted")
    for folder in (None, "shop"):
        stale = message("user", "stale " * 500)
        older_chat(home, CWD, session.id, stale, name=f"{session.path.stem}.json", folder=folder)
    assert [listed["source_path"] for listed in cli.sessions()] == [str(session.path)]
    assert said(read(session)) == ["converted"]


def test_an_older_chat_that_went_on_in_a_new_file_is_whole(home):
    older_chat(home, CWD, "one-id", message("user", "before"), name="session-1.json")
    older_chat(home, CWD, "one-id", message("user", "after"), name="session-2.json")
    assert said(read("one-id")) == ["before", "after"]


def test_a_document_cut_short_is_a_warning_and_its_text_is_kept(home):
    path = older_chat(home, CWD, "one-id", message("user", "kept"))
    read("one-id")
    path.write_text(path.read_text()[:-20])
    shown = read("one-id")
    assert (said(shown), "not whole JSON" in shown["warnings"][0]) == (["kept"], True)


def test_the_macos_sandbox_has_a_folder_of_its_own(home):
    session = GeminiSession(home, home / ".cache/.gemini").prompt("hi")
    assert [ref.id for ref in Gemini(Root(home=home, platform="darwin")).scan(print)] == [session.id]
