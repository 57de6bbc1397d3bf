"""Running git without disturbing the repository."""

import os
import subprocess

TIMEOUT_SECONDS = 3

_REDIRECTING_VARIABLES = (
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
)


class GitFailed(Exception):
    pass


def run_git(tree: str, *arguments: str) -> str:
    # Without --no-optional-locks, status rewrites the index and can break an agent's commit.
    # The file-system monitor would start a program, which writes inside the repository.
    command = ["git", "--no-optional-locks", "-c", "core.fsmonitor=false", "-C", tree, *arguments]
    env = {name: value for name, value in os.environ.items() if name not in _REDIRECTING_VARIABLES}
    try:
        done = subprocess.run(
            command, capture_output=True, stdin=subprocess.DEVNULL, env=env, timeout=TIMEOUT_SECONDS
        )
    except subprocess.TimeoutExpired:
        raise GitFailed(f"git did not answer within {TIMEOUT_SECONDS} s") from None
    except OSError:
        raise GitFailed("git is not installed") from None
    if done.returncode:
        raise GitFailed(done.stderr.decode(errors="replace").strip().partition("\n")[0] or "git failed")
    return os.fsdecode(done.stdout)
