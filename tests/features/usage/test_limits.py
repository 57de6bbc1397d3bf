import json
import subprocess
import time

import pytest

from backtrail.core.live.limits import current_limits, limit_line
from backtrail.core.live.status_line import remember_limits
from tests.support.history import HOUR
from tests.support.notes import write_file


def reported(percent, resets_at):
    return json.dumps({"rate_limits": {"five_hour": {"used_percentage": percent, "resets_at": resets_at}}})


def test_codexs_limits_are_shown_until_they_reset(history, workspace):
    now = int(time.time())
    windows = {
        "primary": {"used_percent": 99, "window_minutes": 300, "resets_at": now - 60},
        "secondary": {"used_percent": 62.4, "window_minutes": 10079, "resets_at": now + 3 * HOUR - 60},
    }
    history.codex("Hello", ago=HOUR + 60).event("token_count", info=None, rate_limits=windows)
    workspace.refresh()

    assert [limit_line(workspace, limit) for limit in current_limits(workspace)] == [
        "Codex: 62% of the weekly limit used, resets in 2 h (seen 1 h ago)"
    ]


def test_an_idle_sessions_old_figure_does_not_replace_a_newer_one(workspace):
    soon = time.time() + HOUR

    def after(percent, resets_at):
        remember_limits(workspace.paths, reported(percent, resets_at).encode())
        return [(limit.source, limit.used_percent) for limit in current_limits(workspace)]

    assert after(40, soon) == after(10, soon) == after(90, soon - 5 * HOUR) == [("claude-code", 40)]
    assert after(1, soon + HOUR) == after(50, 1e300) == [("claude-code", 1)]


@pytest.mark.parametrize("content", [b"", b"\xff", b"[]", b"{}", b'{"rate_limits": {"five_hour": 3}}'])
def test_input_without_limits_records_none(workspace, content):
    assert remember_limits(workspace.paths, content) == []


@pytest.mark.parametrize(
    ("theirs", "line"), [(None, "5-hour limit 41%\n"), ("grep -o 'five_[a-z]*' # it's mine", "five_hour\n")]
)
def test_the_installed_status_line_keeps_the_limits_and_the_users_own_line(cli, home, theirs, line):
    before = json.dumps(
        {"statusLine": {"type": "command", "command": theirs, "padding": 1}} if theirs else {}
    )
    settings = write_file(home / ".claude/settings.json", before)
    cli.run("install", "claude", "--status-line")
    assert "Nothing to change." in cli.run("install", "claude").stdout

    command = json.loads(settings.read_text())["statusLine"]["command"]
    sent = reported(41.2, time.time() + HOUR)
    assert (
        subprocess.check_output(command, shell=True, input=sent, text=True, env={"HOME": str(home)}) == line
    )
    assert [limit["used_percent"] for limit in cli.json("status")["limits"]] == [41.2]

    cli.run("install", "claude", "--uninstall")
    assert settings.read_text() == before
