"""Read-only commands that a running `serve` answers."""

import json
import os
import pty
import shutil
import signal
import socket
import stat
import subprocess
import sys
import termios
import threading
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

import backtrail
from backtrail.base.paths import find_paths
from backtrail.cli.served import client
from tests.support.running import until

# Another cache folder is enough to make the server's answer unwanted.
ELSEWHERE = {"XDG_CACHE_HOME": "/nowhere"}


def run(*arguments, env=None, sent="", **options):
    """Whether the server answered, with the exit code, stdout and stderr."""
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "backtrail", *arguments],
        env=os.environ | (env or {}),
        input=sent,
        encoding="utf-8",
        timeout=120,
        **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options},
    )
    lines = done.stderr.splitlines(keepends=True)
    said = "".join(line for line in lines if not line.startswith("import time:"))
    return not any(line.endswith(" click\n") for line in lines), done.returncode, done.stdout, said


def served(*arguments, **options):
    """On a busy machine the server may be too slow at first, and the command then runs by itself."""
    return until(lambda: (done := run(*arguments, **options))[0] and done)[1:]


def alone(*arguments, **options):
    was_served, *result = run(*arguments, env=ELSEWHERE, **options)
    assert not was_served
    return tuple(result)


def on_terminal(*arguments, env=None):
    """Whether the server answered, and what a narrow terminal got."""
    main, side = pty.openpty()
    termios.tcsetwinsize(side, (24, 50))
    was_served, *_ = run(*arguments, stdout=side, env=env)
    os.close(side)
    shown = b""
    with (
        open(main, "rb", buffering=0) as terminal,
        suppress(OSError),
    ):  # how a terminal says that it has ended
        while piece := terminal.read(1 << 16):
            shown += piece
    return was_served, shown.decode()


def socket_path():
    return find_paths(os.environ).data / client.SOCKET_NAME


@pytest.fixture
def session(history):
    session = history.claude("Round the okapi totals half up, für alle Kunden", cwd=history.project())
    session.reply("Rounded. " + "The okapi totals now agree with the ledger. " * 4)
    return session


@pytest.fixture
def server(session, serve):
    server = serve("--no-open")
    served("status", "--line")
    return server


def answerer(server):
    (child,) = [
        each for each in psutil.Process(server.process.pid).children() if "served" in each.cmdline()[-1]
    ]
    return child


def test_the_answers_are_those_of_the_command_itself(server, session, history):
    shop, hook = history.project(), json.dumps({"workspace_roots": [str(history.project())]})
    for arguments, options in [
        (("search", "okapi", "-ledger"), {}),
        (("search", "okapi", "--json", "--mode", "keyword"), {}),
        (("search", "okapi", "--limit", "0"), {}),
        (("list", "--cwd", "--json"), {"cwd": shop}),
        (("list", "--cwd"), {"cwd": history.project("other")}),
        (("list", "--source", "nobody", "--json"), {}),
        (("status", "--json"), {}),
        (("fixes", "No module named okapi"), {}),
        (("context", "--json"), {"sent": hook}),
    ]:
        assert served(*arguments, **options) == alone(*arguments, **options), arguments
    assert session.id in served("list", "--cwd", "--json", cwd=shop)[1]
    assert "okapi" in json.loads(served("context", sent=hook)[1])["additional_context"]


def test_a_terminal_gets_its_own_width_and_colours(server):
    def answer(*arguments, **options):
        return until(lambda: (done := on_terminal(*arguments, **options))[0] and done[1])

    search = ("search", "ledger", "--mode", "keyword")
    shown, plain = answer(*search), answer(*search, env={"NO_COLOR": "1"})

    assert on_terminal(*search, env=ELSEWHERE) == (False, shown)
    assert "\x1b[" in shown
    assert "\x1b[" not in plain
    assert max(map(len, plain.splitlines()[:3])) <= 50
    assert "No agent sessions" in answer("status")


def test_what_was_just_written_or_configured_counts(server, session):
    session.prompt("Now the narwhal")
    assert session.id in served("search", "narwhal", "--json")[1]
    find_paths(os.environ).config.write_text("colour = 1\n")
    code, _, said = served("list")

    assert (code, "colour" in said) == (2, True)


def test_other_commands_other_folders_and_piped_input_run_by_themselves(server, session, tmp_path):
    assert run("pin", session.id)[:2] == (False, 0)
    assert run("list", "-v")[:2] == (False, 0)
    assert run("fixes", "-", sent="No module named okapi")[:2] == (False, 0)
    for variable in ("CODEX_HOME", "BACKTRAIL_DB"):
        assert run("list", env={variable: str(tmp_path / variable)})[:2] == (False, 0)


def test_only_this_user_can_open_the_socket_and_it_refuses_a_command_that_writes(server, session, cli):
    assert stat.S_IMODE(socket_path().stat().st_mode) & 0o077 == 0
    for request in (client._request(["pin", session.id]), {"arguments": 7}):
        with socket.socket(socket.AF_UNIX) as connection:
            client._connect(connection, str(socket_path().parent))
            client.receive(connection)
            client.send(connection, request)
            with pytest.raises(EOFError):
                client.receive(connection)

    assert cli.json("pins")["sessions"] == []
    assert served("list")[0] == 0


def test_a_stalled_or_killed_server_costs_only_time(server, session):
    child = answerer(server)
    child.suspend()
    try:
        was_served, code, listed, _ = run("list", "--json")
    finally:
        child.resume()
    assert (was_served, code, session.id in listed) == (False, 0, True)

    server.process.send_signal(signal.SIGKILL)
    until(lambda: not socket_path().exists())
    assert run("list")[:2] == (False, 0)


def test_a_hooks_input_survives_a_server_that_hangs_up_and_no_secret_is_sent(session, history, monkeypatch):
    requests = []
    socket_path().parent.mkdir(exist_ok=True)
    monkeypatch.chdir(socket_path().parent)

    def hang_up():
        with listener.accept()[0] as caller:
            client.send(caller, (client.own_installation(), {}))
            requests.append(client.receive(caller))

    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(client.SOCKET_NAME)
        listener.listen()
        threading.Thread(target=hang_up, daemon=True).start()
        hook = json.dumps({"workspace_roots": [str(history.project())]})
        run("index", "--no-embed")
        was_served, _, said, _ = until(
            lambda: (done := run("context", sent=hook, env={"SOME_TOKEN": "narwhal"})) and requests and done
        )

    assert (was_served, "okapi" in json.loads(said)["additional_context"]) == (False, True)
    assert b"workspace_roots" in requests[0]
    assert b"narwhal" not in requests[0]


def test_another_installation_or_an_upgraded_one_is_not_answered_for(session, serve, tmp_path):
    copy = shutil.copytree(Path(backtrail.__file__).parent, tmp_path / "copy" / "backtrail")
    its_own = {"PYTHONPATH": str(copy.parent)}
    serve("--no-open", env=os.environ | its_own)
    served("list", env=its_own)
    assert run("list")[:2] == (False, 0)

    (copy / "model.py").touch()
    assert run("list", env=its_own)[:2] == (False, 0)


@pytest.mark.parametrize("variables", [{}, {"XDG_DATA_HOME": "/data"}, {"BACKTRAIL_HOME": "~/kept"}])
def test_the_client_looks_in_the_data_folder(variables, monkeypatch):
    monkeypatch.delenv("BACKTRAIL_HOME")
    for name, value in variables.items():
        monkeypatch.setenv(name, value)

    assert client.data_folder() == str(find_paths(os.environ).data)
