import subprocess
import sys

import pytest

from backtrail.core.live.signals import live_signals
from tests.support.sandbox import copy_writable, shared, snapshot

# Each is one folder below `samples`, with the sets below that. Together they are all of them.
SETS = [
    *("claude-code", "codex", "gemini", "opencode", "copilot-cli", "pi", "qwen", "aider", "cline"),
    *("continue", "crush", "droid", "goose", "kilo", "kimi", "openhands", "vibe"),
    *("work/claude-code", "work/codex", "work/opencode-2-fresh", "work/opencode-2-upgraded"),
]
# These lie wholly in the home folder, so a plain copy of it can be read.
HOMES = [
    *("gemini", "opencode", "copilot-cli", "pi", "qwen", "cline", "continue", "droid", "goose", "kilo"),
    *("kimi", "openhands", "vibe", "work/opencode-2-fresh", "work/opencode-2-upgraded"),
    *("gemini/legacy-0.28.2", "opencode/legacy-1.1.53", "kimi/legacy-1.49.0", "vibe/legacy-2.9.6"),
]


@pytest.mark.parametrize("name", SETS)
def test_homes_written_by_the_real_clients_read_correctly(name):
    check = [sys.executable, shared("tools/check_samples.py"), shared(f"samples/{name}")]
    done = subprocess.run(check, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_no_set_of_samples_goes_unchecked():
    samples = shared("samples")
    checked = {path for name in SETS for path in (samples / name).rglob("expected.json")}
    assert checked == set(samples.rglob("expected.json"))


@pytest.mark.parametrize("sample", HOMES)
def test_a_real_home_raises_no_warning_has_nothing_live_and_is_left_as_it_was(sample, home, workspace):
    copy_writable(shared(f"samples/{sample}/home"), home)
    before = snapshot(home)

    report = workspace.refresh()

    assert (report.changed > 0, report.warnings, workspace.warnings) == (True, [], [])
    assert live_signals(workspace) == {}
    assert {check.status for source in workspace.sources.present() for check in source.checks()} == {"ok"}
    assert snapshot(home) == before
