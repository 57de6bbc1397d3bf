import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from backtrail.base.clock import DAY
from tests.support.history import HOUR, git
from tests.support.plugins import install_plugin, method
from tests.support.sandbox import REPOSITORY, TOOLS

HERE = Path(__file__).parent
PACKAGE = REPOSITORY / "emacs" / "backtrail.el"
EMACS = TOOLS / "emacs" / "env" / "bin" / "emacs"
CONSULT = TOOLS / "emacs" / "lisp"

pytestmark = pytest.mark.skipif(not EMACS.exists(), reason="Emacs is absent: .ci/tools/emacs.sh installs it")


def emacs(*arguments):
    command = [EMACS, "-Q", "--batch", *map(str, arguments)]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr
    return done.stderr


@pytest.fixture
def sessions(history, machine, monkeypatch, tmp_path):
    """The history that backtrail-tests.el expects."""
    history.repository("shop")
    history.claude(
        "Add search", "Done.", cwd=history.project("shop/api"), session_id="aaaaaaaa-api", ago=1.5 * HOUR
    )
    history.run_claude(history.claude("Deploy", session_id="cccccccc-live", ago=2 * HOUR), "waiting")
    odd = history.project('it\'s $(touch pwned) "café"')
    title = "Fix the cart totals %s, in a title that runs on past the edge"
    history.codex(title, "Done.", cwd=odd, session_id="bbbbbbbb-odd", ago=3.5 * DAY)
    gone = history.project("gone")
    history.claude("Old work", "Done.", cwd=gone, session_id="dddddddd-gone", ago=9 * DAY)
    gone.rmdir()
    events = f"return [Facts(cwd={str(history.project('notebook'))!r}), Prompt('sort the photos', 1.7e9)]"
    extra = '    agent_shell_id = "notebook-acp"\n' + method("read(self, ref, reading)", events)
    install_plugin(monkeypatch, tmp_path / "site", extra=extra)
    for name in ("claude", "codex"):
        (machine.bin / name).write_text('#!/bin/sh\nprintf "%s\\n" "$(pwd)" "$@" > "$HOME/started"\n')
        (machine.bin / name).chmod(0o755)
    (machine.bin / "backtrail").symlink_to(Path(sys.executable).with_name("backtrail"))
    (machine.bin / "gzip").symlink_to(shutil.which("gzip", path=os.defpath))
    monkeypatch.setenv("STAND_IN", str(HERE / "stand-in"))


@pytest.mark.parametrize("with_consult", [False, True])
def test_ert_suite_passes_against_the_real_command(with_consult, sessions, monkeypatch):
    suite = HERE / "backtrail-tests.el"
    prefix = "pick" if with_consult else ""
    if with_consult:
        monkeypatch.setenv("WITH_CONSULT", "1")
    report = emacs(
        *("-L", PACKAGE.parent, *["-L", CONSULT] * with_consult, "-l", suite),
        *("--eval", f'(ert-run-tests-batch-and-exit "^{prefix}")'),
    )
    written = len(re.findall(rf"^\(ert-deftest {prefix}", suite.read_text(), re.M))
    assert f"Ran {written} tests, {written} results as expected" in report


def test_it_compiles_without_warnings_and_passes_checkdoc(tmp_path):
    copy = shutil.copy(PACKAGE, tmp_path)
    assert emacs("--eval", "(setq byte-compile-error-on-warn t)", "-f", "batch-byte-compile", copy) == ""
    assert emacs("--eval", f'(checkdoc-file "{copy}")') == ""


def test_the_documented_recipe_installs_it(home, tmp_path):
    clone = tmp_path / "clone"
    shutil.copytree(PACKAGE.parent, clone / "emacs")
    shutil.copytree(HERE, clone / "tests" / "emacs")
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Start"]):
        git(clone, *arguments)
    manual = (REPOSITORY / "docs" / "emacs.md").read_text()
    recipe = re.search(r"```elisp\n(\(package-vc-install.*?)```", manual, re.S)[1]

    # Checking signatures would leave a gpg-agent running.
    offline = "(setq package-archives nil package-check-signature nil)"
    emacs("--eval", offline, "--eval", recipe.replace("/path/to/backtrail", str(clone)))
    loads = "(progn (package-initialize) (call-interactively 'backtrail-clear-cache))"
    assert "afresh" in emacs("--eval", loads)
    # package-vc compiles the whole clone, which must not bring the tests into the user's Emacs.
    assert not list(home.glob(".emacs.d/elpa/backtrail/tests/**/*.elc"))
    assert list(home.glob(".emacs.d/elpa/backtrail/emacs/backtrail.elc"))
