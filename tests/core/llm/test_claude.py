"""The `claude` back end, against a stand-in program on PATH."""

import json
import os
import select
import sys

import psutil
import pytest

from backtrail.core.llm import errors
from backtrail.core.llm.choose import choose_model
from backtrail.core.llm.protocol import Message
from backtrail.core.workspace import Workspace

HELLO = [Message("system", "Be brief."), Message("user", "Hello")]
PROGRAM = """#!{python}
import json, os, subprocess, sys, time
seen = dict(argv=sys.argv[1:], stdin=sys.stdin.read(), files=os.listdir(), pid=os.getpid())
open({log!r}, "w").write(json.dumps(seen))
def result(text, **more):
    print(json.dumps(dict(type="result", result=text, usage=dict(input_tokens=5, output_tokens=2), **more)))
{script}
"""


@pytest.fixture
def claude(tmp_path, home, monkeypatch):
    """Install a `claude` that runs the given code. `claude.seen()` is what it was last given."""
    (home / "CLAUDE.md").write_text("private")
    folder, log = tmp_path / "bin", tmp_path / "seen.json"
    folder.mkdir()
    monkeypatch.setenv("PATH", str(folder))

    def install(script):
        (folder / "claude").write_text(PROGRAM.format(python=sys.executable, log=str(log), script=script))
        (folder / "claude").chmod(0o755)
        return choose_model(Workspace(), "claude")

    install.seen = lambda: json.loads(log.read_text())
    return install


def test_text_goes_on_stdin_with_no_tools_hooks_or_session(claude):
    reply = claude("result('Hi.')").complete(HELLO)
    assert (reply.text, reply.input_tokens, reply.output_tokens) == ("Hi.", 5, 2)
    seen = claude.seen()
    assert seen["argv"][:7] == [
        "-p",
        "--no-session-persistence",
        "--safe-mode",
        "--tools",
        "",
        "--model",
        "haiku",
    ]
    assert "Hello" in seen["stdin"]
    assert "Hello" not in " ".join(seen["argv"])
    assert seen["files"] == []


def test_quoted_text_can_neither_attach_a_file_nor_run_a_command(claude):
    model = claude("result(seen['stdin'])")
    reply = model.complete([Message("user", '/clear @~/notes.txt and\n@"a b.txt", me@example.com')])
    assert claude.seen()["stdin"].startswith("<user>")
    assert claude.seen()["stdin"].count("@") == 1
    assert "@~/notes.txt" in reply.text


def test_older_version_is_isolated_with_its_own_flags(claude):
    model = claude(
        "'--safe-mode' in sys.argv and sys.exit(\"error: unknown option '--safe-mode'\"); result('Hi.')"
    )
    assert model.complete(HELLO).text == "Hi."
    assert {"--strict-mcp-config", '{"disableAllHooks":true}'} <= set(claude.seen()["argv"])


def test_schema_goes_in_the_prompt_and_json_is_found_in_the_reply(claude):
    model = claude("""result('```json\\n{"a": 1}\\n```')""")
    assert model.structured(HELLO, dict[str, int]) == {"a": 1}
    assert '"integer"' in claude.seen()["argv"][-1]


def test_reply_is_streamed(claude):
    model = claude(
        "for text in ('One ', 'two.'): print(json.dumps(dict(event=dict(delta=dict(text=text)))))\n"
        "result('One two.')"
    )
    pieces = []
    model.complete(HELLO, on_text=pieces.append)
    assert pieces == ["One", " two."]


@pytest.mark.parametrize(
    ("script", "kind", "words"),
    [
        ("result('Not logged in', is_error=True)", errors.ModelUnavailable, "Not logged in.*sign in"),
        ("result('API Error: 429', is_error=True); sys.exit(1)", errors.ModelUnavailable, "429"),
        ("result('Prompt is too long', is_error=True)", errors.ContextTooLong, "does not fit"),
        ("sys.exit('no such model')", errors.ModelUnavailable, "no such model"),
        ("result('{\"a\": ')", errors.BadReply, "broken JSON"),
        ("result('{}', stop_reason='max_tokens')", errors.CutOff, "cut off"),
        ("pass", errors.BadReply, "nothing"),
    ],
)
def test_fault_is_named(claude, script, kind, words):
    with pytest.raises(kind, match=words):
        claude(script).structured(HELLO, dict[str, int])


def test_slow_command_is_ended_with_its_children(claude, configure):
    configure("chat_timeout = 3")
    model = claude("subprocess.run([sys.executable, '-c', 'import time; time.sleep(900)'])")
    with pytest.raises(errors.ModelTimeout, match="chat_timeout"):
        model.complete(HELLO)
    assert not psutil.pid_exists(claude.seen()["pid"])


def test_ending_backtrail_ends_claude(claude, history, cli, tmp_path):
    history.claude("task", "Done.")
    os.mkfifo(started := tmp_path / "started")
    claude(f"pipe = open({str(started)!r}, 'w'); print('up', file=pipe, flush=True); time.sleep(200)")
    with cli.start("recap", "--json", "--summarizer", "claude") as running, started.open() as pipe:
        assert pipe.readline() == "up\n"
        child = psutil.Process(claude.seen()["pid"])
        running.terminate()
        running.communicate(timeout=60)
        assert select.select([pipe], [], [], 60)[0], f"{child} still holds the pipe"


def test_missing_command_is_named(claude):
    with pytest.raises(errors.ModelUnavailable, match="not on PATH"):
        choose_model(Workspace(), "claude").complete(HELLO)
