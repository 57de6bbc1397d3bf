"""Finding and starting other programs, always by argument list."""

import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from typing import NoReturn

from backtrail.base.log import log_ignored
from backtrail.core.sessions.describe import shell_command
from backtrail.errors import BacktrailError
from backtrail.model import Launch

_TIMEOUT_SECONDS = 5
_EARLY_FAILURE_SECONDS = 1


def make_launch(argv: Sequence[str], cwd: str | None, host: str | None = None) -> Launch:
    command = shell_command(argv, cwd, host)
    if host:
        return Launch(["ssh", "-t", "--", host, shell_command(argv, cwd)], None, command)
    return Launch(list(argv), cwd, command)


def find_program(name: str, env: Mapping[str, str]) -> str | None:
    found = shutil.which(name, path=env.get("PATH"))
    return os.path.abspath(found) if found else None


def missing_program(argv: Sequence[str], env: Mapping[str, str]) -> str | None:
    """Its name, looking past a leading `env NAME=value`."""
    name = next((word for word in argv[1:] if "=" not in word), "env") if argv[0] == "env" else argv[0]
    return None if find_program(name, env) else name


def become(launch: Launch, env: Mapping[str, str]) -> NoReturn:
    """Replace this process, so that the program owns the terminal. Close the workspace first."""
    program = find_program(launch.argv[0], env) or launch.argv[0]
    sys.stdout.flush()
    sys.stderr.flush()
    try:
        if sys.platform == "win32":
            sys.exit(subprocess.call([program, *launch.argv[1:]], cwd=launch.cwd, env=env))
        if launch.cwd:
            os.chdir(launch.cwd)
        # Python ignores these, and an ignored signal is inherited.
        for number in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        os.execve(program, launch.argv, {**env, "PWD": launch.cwd} if launch.cwd else env)
    except OSError as error:
        raise BacktrailError(
            f"Cannot start {launch.argv[0]}: {error.strerror} ({error.filename or program}). "
            "Check that it is installed properly and that the folder can be entered."
        ) from error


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
