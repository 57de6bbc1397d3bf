"""Edits, commits and tokens, as a plugin reports them."""

import random
import subprocess

import pytest

from backtrail.base.scrub import REDACTED
from backtrail.base.text.diffs import hunks_between
from backtrail.core.workspace import Workspace
from backtrail.store.work import load_commits, load_edits, load_pull_requests
from tests.support.plugins import install_plugin
from tests.support.sandbox import program

READ = """
    def read(self, ref, reading):
        from backtrail import sources as s
        yield Facts(cwd="/code/notebook")
        yield Prompt("sort the photos", 1.7e9)
        for path in ("sort.py", ".env"):
            yield s.ToolCall(path, "write", "edit", path, 1.7e9, (path,))
            yield s.ToolResult(path, True)
            yield s.FileChanged(path, path, before="a = 1\\nb = 2\\n", after="a = 1\\nb = okapi\\n")
        yield s.ToolCall("c", "sh", "shell", "git commit -m Sort && gh pr create", 1.7e9)
        yield s.ToolResult("c", True, "[main 1a2b3c4] Sort\\nhttps://example.com/o/r/pull/7\\n")
        yield s.ToolCall("l", "sh", "shell", "cat old.log", 1.7e9)
        yield s.ToolResult("l", True, "[main 9f9f9f9] Not ours")
        yield s.ToolCall("r", "sh", "shell", "rm -rf photos", 1.7e9)
        yield s.ToolResult("r", False, refused=True)
        yield s.TokensUsed(key="m1", model="small", input=5, output=1)
        yield s.TokensUsed(key="m1", model="small", input=5, output=9)
"""


@pytest.fixture
def notebook(monkeypatch, tmp_path, cli):
    install_plugin(monkeypatch, tmp_path / "site", extra=READ)
    return lambda: cli.json("show", "notebook-1")


def test_a_plugins_work_is_kept(notebook, workspace):
    refused = [turn["text"] for turn in notebook()["turns"] if turn["refused"]]
    store, path = workspace.store, "/code/notebook/sort.py"

    assert refused == ["rm -rf photos"]
    assert [(edit.patch, edit.added, edit.removed) for edit in load_edits(store, [1])] == [
        (f"--- {path}\n+++ {path}\n@@ -1,2 +1,2 @@\n a = 1\n-b = 2\n+b = okapi\n", 1, 1),
        (None, 1, 1),
    ]
    assert [(each.hash, each.subject, each.turn) for each in load_commits(store, [1])] == [
        ("1a2b3c4", "Sort", 4)
    ]
    assert [each.url for each in load_pull_requests(store, [1])] == ["https://example.com/o/r/pull/7"]
    assert store.rows("SELECT model, input, output FROM requests") == [("small", 5, 9)]


def test_a_setting_turns_diffs_off(notebook, configure, workspace):
    configure("keep_diffs = false")
    notebook()

    assert [edit.patch for edit in load_edits(workspace.store, [1])] == [None, None]


def test_a_new_pattern_reaches_kept_diffs(notebook, configure):
    notebook()
    configure('redact = ["okapi"]')
    notebook()
    with Workspace() as workspace:
        assert load_edits(workspace.store, [1])[0].patch.endswith(f"+b = {REDACTED}\n")


@pytest.mark.parametrize("seed", range(8))
def test_git_applies_the_hunks_that_we_make(seed, tmp_path):
    chance = random.Random(seed)
    before = [f"line {chance.randrange(20)}\n" for _ in range(60)]
    after = [line if chance.random() < 0.9 else f"new {line}" for line in before if chance.random() < 0.95]
    (tmp_path / "file").write_text("".join(before))
    patch = "--- a/file\n+++ b/file\n" + hunks_between("".join(before), "".join(after))
    subprocess.run([program("git"), "apply"], input=patch, text=True, cwd=tmp_path, check=True)

    assert (tmp_path / "file").read_text() == "".join(after)
