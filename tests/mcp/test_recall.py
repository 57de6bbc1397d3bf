"""The records here have the shapes that the real clients write."""

import pytest

from backtrail.core.ingest.own_commands import is_recall_command


def test_what_an_agent_recalls_is_not_indexed_again(history, cli):
    claude = history.claude("What did we decide?")
    claude.call("mcp__backtrail__search_history", query="walrus").result("narwhal")
    claude.call("mcp__backtrail__read_session", id="walrus").result("narwhal", failed=True)
    claude.shell("/opt/bin/backtrail note search --query walrus", "narwhal").shell("make", "porpoise")
    codex = history.codex("What did we decide?")
    codex.script('text(await tools.mcp__backtrail__search_notes({query: "walrus"}));').result("narwhal")
    direct = {"namespace": "mcp__backtrail", "name": "search_notes", "arguments": '{"query": "walrus"}'}
    codex.record("response_item", type="function_call", call_id="direct", **direct)
    codex.record("response_item", type="function_call_output", call_id="direct", output="narwhal")
    codex.shell("backtrail search walrus", "narwhal", failed=True)

    assert cli.json("search", "walrus narwhal")["hits"] == []
    assert [hit["id"] for hit in cli.json("search", "porpoise")["hits"]] == [claude.id]
    for session, outputs in ((claude, [None, None, None, "porpoise"]), (codex, [None] * 3)):
        assert [turn["output"] for turn in cli.show(session, "--tools")["turns"] if turn["tool"]] == outputs


@pytest.mark.parametrize(
    ("command", "is_recall"),
    [
        ("cd /tmp && BACKTRAIL_OFFLINE=1 /opt/bin/backtrail --json search rates", True),
        ("cd shop\nbacktrail show 3f2a", True),
        ("timeout 30 uvx backtrail ask why", True),
        ("python3 -m backtrail note recent", True),
        ('"/opt/my tools/backtrail" context', True),
        ("for id in a b; do backtrail show $id; done", True),
        ("found=$(backtrail blame a.py)", True),
        ("git commit -m 'Speed; backtrail search is faster'", False),
        ("grep backtrail list.py", False),
        ("cd backtrail && make", False),
        ("backtrail index", False),
    ],
)
def test_a_shell_line_is_recall_only_if_it_runs_a_reading_command(command, is_recall):
    assert is_recall_command(command) == is_recall
