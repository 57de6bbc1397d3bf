"""Finding and starting other programs, always by argument list."""

import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from typing import NoReturn

from backtrail.base.log import log_ignored
from backtrail.base.shells import shell_command, split_env, through_ssh
from backtrail.core.remotes.listing import Remote
from backtrail.errors import BacktrailError
from backtrail.model import Launch

_TIMEOUT_SECONDS = 5
_EARLY_FAILURE_SECONDS = 1
_BATCH_SYNTAX = set('"%&|<>^\r\n')


def make_launch(argv: Sequence[str], cwd: str | None, host: str | None = None) -> Launch:
    command = shell_command(argv, cwd, host)
    if host:
        return Launch(through_ssh(argv, cwd, host), None, command)
    if sys.platform == "win32" and argv[0] == "env":  # Windows has no such program
        return Launch(["powershell", "-NoProfile", "-Command", shell_command(argv, None)], cwd, command)
    return Launch(list(argv), cwd, command)


def remote_launch(remote: Remote, *arguments: str) -> Launch:
    """A command of the backtrail over there, which knows that machine's folders, panes and queue."""
    from backtrail.core.remotes.ssh import remote_command

    return make_launch(["ssh", "-t", "--", remote.destination, remote_command(remote, *arguments)], None)


def find_program(name: str, env: Mapping[str, str]) -> str | None:
    found = shutil.which(name, path=env.get("PATH"))
    return os.path.abspath(found) if found else None


def missing_program(argv: Sequence[str], env: Mapping[str, str]) -> str | None:
    """Its name, looking past a leading `env NAME=value`."""
    name = split_env(argv)[1][0]
    return None if find_program(name, env) else name


def become(launch: Launch, env: Mapping[str, str]) -> NoReturn:
    """Replace this process, so that the program owns the terminal. Close the workspace first."""
    sys.stdout.flush()
    sys.stderr.flush()
    if sys.platform == "win32":
        sys.exit(run_in_terminal(launch, env))
    program = find_program(launch.argv[0], env) or launch.argv[0]
    try:
        if launch.cwd:
            os.chdir(launch.cwd)
        # Python ignores these, and an ignored signal is inherited.
        for number in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        os.execve(program, launch.argv, {**env, "PWD": launch.cwd} if launch.cwd else env)
    except OSError as error:
        raise _cannot_start(launch, error) from error


def run_in_terminal(launch: Launch, env: Mapping[str, str]) -> int:
    """Lend the terminal to the program until it ends, and return its exit code."""
    program = find_program(launch.argv[0], env) or launch.argv[0]
    if program.lower().endswith((".cmd", ".bat")) and _BATCH_SYNTAX & set("".join(launch.argv[1:])):
        raise BacktrailError(
            f"{program} is a batch file, which would read part of this text as commands. "
            "Use --copy and paste it, or install the agent's native program."
        )
    # Ctrl-C is the program's. A handler, unlike ignoring the signal, is not inherited.
    before = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        return subprocess.call([program, *launch.argv[1:]], cwd=launch.cwd, env=env)
    except OSError as error:
        raise _cannot_start(launch, error) from error
    finally:
        signal.signal(signal.SIGINT, before)


def _cannot_start(launch: Launch, error: OSError) -> BacktrailError:
    return BacktrailError(
        f"Cannot start {launch.argv[0]}: {error.strerror} ({error.filename or launch.argv[0]}). "
        "Check that it is installed properly and that the folder can be entered."
    )


def output_of(argv: Sequence[str], env: Mapping[str, str]) -> str | None:
    """None if the program is missing, fails or hangs."""
    try:
        done = subprocess.run(
            argv, env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=_TIMEOUT_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired):
        log_ignored()
        return None
    return None if done.returncode else done.stdout.decode(errors="replace")


def start_detached(argv: Sequence[str], env: Mapping[str, str]) -> bool:
    """For an editor, which may stay in the foreground. False if it fails at once."""
    quiet = subprocess.DEVNULL
    try:
        started = subprocess.Popen(
            argv, env=env, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True
        )
        return started.wait(_EARLY_FAILURE_SECONDS) == 0
    except subprocess.TimeoutExpired:
        return True
    except OSError:
        return False
