"""A field that changes type costs that field, never the conversation or the source."""

import copy
import json

import pytest

from backtrail.core.ingest.job import Done, Job, run_job
from backtrail.sources.agents.cursor import Cursor
from backtrail.sources.agents.cursor_cli import CursorCli
from backtrail.sources.agents.vscode import VsCode
from backtrail.sources.base import Root
from tests.support import editors
from tests.support.editors import CliSession, CursorApp, file_uri, milliseconds, put, write, write_lines

WRONG_VALUES = (None, True, -(10**30), "odd\0://[", [[1], {"a": []}], {"value": {}, "path": 1})


def with_one_field_wrong(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            for wrong in (*WRONG_VALUES, *with_one_field_wrong(value[key])):
                changed = copy.copy(value)
                changed[key] = wrong
                yield changed


def cursor(home):
    app = CursorApp(home)
    call = {"name": "run_terminal_cmd", "status": "completed", "params": {"command": "make"}, "result": "{}"}
    composer = {
        "name": "Chat",
        "createdAt": milliseconds(60),
        "hasPendingPlan": True,
        "contextUsagePercent": 5,
        "workspaceIdentifier": {"id": "w", "uri": file_uri("/shop/all.code-workspace")},
        "trackedGitRepos": [{"repoPath": "/shop", "branches": [{"lastInteractionAt": 1}]}],
        "todos": [{"content": "Do", "status": "pending"}],
        "subComposerIds": ["child"],
        "conversation": [editors.user_bubble("Go"), {"type": 2, "toolFormerData": call}],
    }

    def save(value):
        app.put("composerData:chat", json.dumps(value[0]).encode())
        put(app.database, "ItemTable", "composer.planRegistry", {"p": value[1]})

    return Cursor, [composer, {"uri": file_uri("/p.plan.md"), "createdBy": "chat", "builtBy": {}}], save


def cursor_cli(home):
    session = CliSession(home / ".cursor", "/shop")
    answer = editors.answer(
        "On it", ("c", "TodoWrite", {"todos": [{"id": "a"}]}), ("d", "Read", {"path": "/a"})
    )
    messages = [editors.query("Go"), answer, editors.tool_result("c", "ok")]
    return CursorCli, messages, lambda value: session.save(*value)


def transcript(home):
    lines = [editors.said("user", "Go"), editors.said("assistant", "On it", ("Write", {"path": "/a"}))]
    lines.append({"type": "turn_ended", "status": "error", "error": "Failed"})
    return Cursor, lines, lambda value: editors.cursor_transcript(home, "/shop", "chat", *value)


def vscode(home):
    storage = home / ".config/Code/User/workspaceStorage/w"
    call = editors.invocation("run_in_terminal", {"kind": "terminal", "commandLine": {"original": "make"}})
    parts = (call, editors.edit_part("/a"), {"kind": "inlineReference", "inlineReference": file_uri("/a")})
    asked = editors.request("Go", *parts, state=4, ago=60, result={"metadata": {"promptTokens": 5}})
    model = {"selectedModel": {"metadata": {"maxInputTokens": 10}}}
    lines = [
        {"kind": 0, "v": {"requests": [asked], "inputState": model}},
        {"kind": 2, "k": ["requests", 0, "response"], "i": 9, "v": ["More"]},
    ]

    def save(value):
        write(storage / "workspace.json", json.dumps(value[0]))
        write_lines(storage / "chatSessions/chat.jsonl", value[1:])

    return VsCode, [{"workspace": "file:///shop/all.code-workspace"}, *lines], save


@pytest.mark.parametrize("build", [cursor, cursor_cli, transcript, vscode])
def test_any_one_field_may_have_the_wrong_type(home, build):
    source_class, sound, save = build(home)
    source = source_class(Root(home=home))
    for value in with_one_field_wrong(sound):
        save(value)
        (ref,) = source.scan(pytest.fail)
        assert isinstance(result := run_job(Job(source, ref, (), None)), Done), (result, value)
        assert all(signal.id == ref.id for signal in source.live() or ())
