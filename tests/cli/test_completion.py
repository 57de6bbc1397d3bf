import os
import pty
import select
import subprocess

import pytest

from tests.support.sandbox import program

SHELLS = {
    "bash": (["--norc", "-i"], 'eval "$(backtrail completion bash)"'),
    "zsh": (["-f", "-i"], 'autoload -U compinit; compinit -u -D; eval "$(backtrail completion zsh)"'),
}
TYPED = {
    "doc": "doctor",
    "forget --pro": "--project",
    "list --source claude-c": "claude-code",
    "list --project sh": "shop",
}


@pytest.fixture
def expected(history, cli):
    session = history.claude("fix the build", "Fixed.")
    cli.run("index")
    return TYPED | {f"show {session.id[:4]}": session.id}


def read_until(terminal, wanted):
    seen = b""
    while wanted.encode() not in seen:
        assert select.select([terminal], [], [], 60)[0], f"no {wanted!r} in {seen!r}"
        seen += os.read(terminal, 4096)
    return seen.decode()


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_commands_options_sources_projects_and_ids(shell, expected, env):
    flags, setup = SHELLS[shell]
    terminal, inside = pty.openpty()
    command = [program("setsid"), "--ctty", program(shell), *flags]
    process = subprocess.Popen(
        command, stdin=inside, stdout=inside, stderr=inside, env={**env, "TERM": "xterm", "PS1": "> "}
    )
    try:
        os.write(terminal, f"{setup}; bindkey -e; echo rea''dy\n".encode())
        read_until(terminal, "ready")
        for typed, word in expected.items():
            # Ctrl-A puts `echo` in front, so that the shell prints the line as Tab left it.
            os.write(terminal, f"backtrail {typed}\t\x01echo \x05 e''nd | tr ' ' :\n".encode())
            assert f":{word}:end" in read_until(terminal, ":end")
    finally:
        process.kill()
        process.wait()


def test_fish_completes_them_too(expected):
    for typed, word in expected.items():
        script = f"backtrail completion fish | source; complete -C 'backtrail {typed}'"
        offered = subprocess.check_output([program("fish"), "--no-config", "-c", script], text=True)
        assert offered.split("\t")[0].strip() == word


def test_the_shell_comes_from_the_environment_or_is_asked_for(monkeypatch, cli):
    assert "bash, zsh, fish" in cli.run("completion", code=2).stderr
    monkeypatch.setenv("SHELL", "/usr/local/bin/zsh")
    assert cli.run("completion").stdout.startswith("#compdef backtrail")


def test_completing_creates_nothing_and_is_silent_about_bad_settings(state, configure, env, cli):
    asking = {
        **env,
        "_BACKTRAIL_COMPLETE": "bash_complete",
        "COMP_WORDS": "backtrail show ",
        "COMP_CWORD": "2",
    }
    assert not cli.run(env=asking).stdout.strip()
    assert not state.exists()
    configure("days = ")
    assert cli.run(env=asking).stderr == ""
