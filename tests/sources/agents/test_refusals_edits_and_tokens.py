"""Refusals, diffs and tokens of the terminal agents and editors, each as its client records them."""

import pytest

from tests.support import editors
from tests.support.terminal_agents import (
    CWD,
    CopilotSession,
    GeminiSession,
    OpenCodeSession,
    PiSession,
    QwenSession,
    read,
    said,
    work,
)

PATCH = "--- cart.py\n+++ cart.py\n@@ -1,1 +1,1 @@\n-total = 1\n+total = 2\n"
EDITED = [(f"{CWD}/cart.py", ["-total = 1", "+total = 2"])]
OPENCODE_REFUSAL = "The user rejected permission to use this specific tool call"


def removing(agent, home):
    return agent(home).prompt("clean").call(agent.shell_tool, {"command": "rm -rf build"})


@pytest.mark.parametrize(
    ("agent", "refuse", "words"),
    [
        (
            GeminiSession,
            lambda it: it.result("[Operation Cancelled] Reason: User denied execution.", False, "cancelled"),
            [],
        ),
        (QwenSession, lambda it: it.result("User did not allow tool call", False, status="cancelled"), []),
        (
            CopilotSession,
            lambda it: it.result("The user rejected this tool call. User feedback: keep it", False),
            ["keep it"],
        ),
        (
            OpenCodeSession,
            lambda it: it.result(f"{OPENCODE_REFUSAL} with the following feedback: keep it", False),
            ["keep it"],
        ),
    ],
)
def test_a_refusal_is_marked_with_its_words_and_esc_is_not(agent, refuse, words, home):
    shown = read(refuse(removing(agent, home)))
    assert (said(shown, refused=True), said(shown, role="user")[1:]) == (["rm -rf build"], words)
    assert said(read(removing(agent, home).escape()), refused=True) == []


@pytest.mark.parametrize("agent", [GeminiSession, QwenSession, CopilotSession, PiSession, OpenCodeSession])
def test_only_an_edit_that_succeeded_gives_a_diff(agent, home):
    session = agent(home).prompt("raise it")
    for path, ok in (("cart.py", True), ("README.md", False)):
        arguments = {agent.path_field: path, "old_string": "total = 1", "new_string": "total = 2"}
        session.call(agent.edit_tool, arguments).result("", ok)
    assert work(session)[0] == EDITED


def test_the_client_s_own_diff_replaces_what_the_call_asked_for(home):
    def editing(agent):
        arguments = {agent.path_field: "cart.py", "old_string": "1", "new_string": "2"}
        return agent(home).prompt("raise it").call(agent.edit_tool, arguments)

    copilot = editing(CopilotSession)
    outcome = {"result": {"detailedContent": f"diff --git a b\n{PATCH}"}, "fileEdits": [{"path": "cart.py"}]}
    sessions = [
        editing(QwenSession).result("", resultDisplay={"fileName": "cart.py", "fileDiff": PATCH}),
        editing(PiSession).message("toolResult", toolCallId="call_0", details={"patch": PATCH}),
        editing(OpenCodeSession).result("", diff=PATCH),
        copilot.event("tool.execution_complete", toolCallId=copilot.last, success=True, **outcome),
    ]
    assert [work(session)[0] for session in sessions] == [EDITED] * 4


def copilot_exits(session):
    for exits in (1, 2):  # the totals run on over a resume
        session.event("assistant.message", content="Hi.", outputTokens=2, model="m1" if exits == 1 else None)
        usage = {"inputTokens": 55 * exits, "outputTokens": 3 * exits, "cacheReadTokens": 50 * exits}
        session.event("session.shutdown", modelMetrics={"m1": {"usage": usage}})


def gemini_rewrites(session):
    session.message("gemini", "Hi.", tokens={"input": 110, "output": 4, "thoughts": 2, "cached": 100})
    session.write(session.record)


def qwen_repeats(session):
    usage = {"promptTokenCount": 110, "candidatesTokenCount": 6, "cachedContentTokenCount": 100}
    event = {"event.name": "qwen-code.api_response", "prompt_id": "a########0", "output_token_count": 6}
    session.entry("assistant", {"text": "Hi."}, usageMetadata=usage).system("ui_telemetry", uiEvent=event)


@pytest.mark.parametrize(
    ("agent", "answer"),
    [
        (CopilotSession, copilot_exits),
        (GeminiSession, gemini_rewrites),
        (QwenSession, qwen_repeats),
        (PiSession, lambda it: it.message("assistant", usage={"input": 10, "output": 6, "cacheRead": 100})),
        (
            OpenCodeSession,
            lambda it: it.message(
                "assistant", tokens={"input": 10, "output": 4, "reasoning": 2, "cache": {"read": 100}}
            ),
        ),
    ],
)
def test_tokens_count_once_with_the_cache_apart_and_reasoning_in_the_output(agent, answer, home):
    answer(session := agent(home).prompt("hi"))
    assert work(session)[1] == {"input": 10, "output": 6, "cache_read": 100, "cache_write": 0}


def test_a_killed_run_of_copilot_still_gives_its_output(home):
    session = CopilotSession(home).prompt("hi").event("assistant.message", content="Hi.", outputTokens=7)
    assert work(session)[1]["output"] == 7


def test_cursor_gives_the_file_before_and_after_and_a_rejected_command(home):
    app, contents = editors.CursorApp(home), {"beforeContentId": "old", "afterContentId": "new"}
    app.put("composer.content.old", b"total = 1\n")
    app.put("composer.content.new", b"total = 2\n")
    chat = app.chat(
        editors.user_bubble("raise it"),
        editors.tool_bubble("edit_file_v2", {"relativeWorkspacePath": "cart.py"}, contents),
        editors.tool_bubble("run_terminal_cmd", {"command": "rm -rf build"}, userDecision="rejected"),
        cwd=CWD,
    )
    assert (work(chat)[0], said(read(chat), refused=True)) == (EDITED, ["rm -rf build"])


def test_vs_code_gives_the_new_text_its_tokens_and_a_denied_command(home):
    edit = editors.edit_part(f"{CWD}/cart.py") | {"edits": [[{"text": "total = 2", "range": {}}]]}
    command = {"kind": "terminal", "commandLine": {"original": "rm -rf build"}}
    denied = editors.invocation("run_in_terminal", command, isConfirmed={"type": 0})
    asked = editors.request(
        "raise it", edit, denied, result={"usage": {"promptTokens": 9, "completionTokens": 6}}
    )
    chat = editors.vscode_chat(editors.window(home / ".config/Code/User", f"file://{CWD}"), asked).stem

    edits, tokens = work(chat)

    assert (edits, tokens["input"], tokens["output"]) == ([(f"{CWD}/cart.py", ["+total = 2"])], 9, 6)
    assert said(read(chat), refused=True) == ["rm -rf build"]
