"""Starting more Python processes of our own, and how many can run at once."""

import os
import sys
from typing import BinaryIO


def python(*arguments: str) -> list[str]:
    # -P keeps the folder that the user is in, which may hold a `backtrail`, off the module path.
    return [sys.executable, "-P", *arguments]


def environment_with_our_imports() -> dict[str, str]:
    return os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}


def take_stdout(buffering: int = -1) -> BinaryIO:
    """A child's pipe to its parent. What a plugin prints goes to stderr from then on."""
    pipe = os.fdopen(os.dup(sys.stdout.fileno()), "wb", buffering)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    return pipe


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
