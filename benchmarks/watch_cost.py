"""What `status --watch` costs while nothing happens, and how soon it shows a change.

    python benchmarks/watch_cost.py FOLDER [--seconds 60]

FOLDER keeps the usual history between runs. Its six newest Claude Code and Codex sessions are made
live with real processes and locks, in a home folder of their own that links to the history.
"""

import argparse
import fcntl
import json
import os
import pty
import queue
import random
import statistics
import subprocess
import tempfile
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
from harness import BACKTRAIL, environment, machine, median_of, usual_history, wall_time

LIVE_PER_AGENT = 3
CHANGES = 10
SETTLE_SECONDS = 5


def linked_home(history: Path, home: Path) -> None:
    for folder in (".claude/projects", ".codex/sessions"):
        (home / folder).parent.mkdir(parents=True)
        (home / folder).symlink_to(history / folder)
    (home / ".claude/sessions").mkdir()
    (home / ".codex/thread-writer-locks").mkdir()


def newest_ids(source: str, env: dict[str, str]) -> list[str]:
    command = [BACKTRAIL, "list", "--json", "--source", source, "--limit", str(LIVE_PER_AGENT)]
    listing = subprocess.run(command, env=env, check=True, capture_output=True).stdout
    return [session["id"] for session in json.loads(listing)["sessions"]]


def set_claude_state(home: Path, session_id: str, state: str) -> None:
    now = time.time() * 1000
    record = {
        "pid": os.getpid(),
        "sessionId": session_id,
        "startedAt": now,
        "status": state,
        "statusUpdatedAt": now,
    }
    (home / f".claude/sessions/{session_id}.json").write_text(json.dumps(record))


def idle_share(watch: psutil.Process, seconds: float) -> float:
    before = sum(watch.cpu_times()[:4])
    time.sleep(seconds)
    return (sum(watch.cpu_times()[:4]) - before) / seconds


def pane_share(env: dict[str, str], seconds: float) -> float:
    """On a terminal, where it also draws and waits for keys."""
    screen, terminal = pty.openpty()

    def drain() -> None:
        with suppress(OSError):
            while os.read(screen, 1 << 16):
                pass

    with subprocess.Popen([BACKTRAIL, "status", "--watch"], env=env, stdin=terminal, stdout=terminal) as pane:
        try:
            os.read(screen, 1)
            threading.Thread(target=drain, daemon=True).start()
            time.sleep(SETTLE_SECONDS)
            return idle_share(psutil.Process(pane.pid), seconds)
        finally:
            pane.terminate()


def delay(home: Path, session_id: str, state: str, lines: queue.Queue[bytes]) -> float:
    time.sleep(1 + random.random())  # so that changes fall anywhere between two polls
    started = time.perf_counter()
    set_claude_state(home, session_id, state)
    while True:
        shown = {each["id"]: each["live"]["state"] for each in json.loads(lines.get(timeout=60))["sessions"]}
        if shown.get(session_id) == state:
            return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seconds", type=float, default=60)
    arguments = parser.parse_args()
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        home, env = scratch / "home", environment(scratch / "home", scratch / "state")
        linked_home(usual_history(arguments.folder.resolve()), home)
        claude_ids = newest_ids("claude-code", env)
        for session_id in claude_ids:
            set_claude_state(home, session_id, "idle")
        for thread_id in newest_ids("codex", env):
            lock = stack.enter_context((home / f".codex/thread-writer-locks/{thread_id}.lock").open("w"))
            fcntl.flock(lock, fcntl.LOCK_EX)

        print(machine())
        for flags in ([], ["--line"]):
            seconds = median_of(5, lambda flags=flags: wall_time([BACKTRAIL, "status", *flags], env))
            print(f"{' '.join(['status', *flags])}: {seconds:.2f} s")

        print(f"the pane, for {arguments.seconds:.0f} s: {pane_share(env, arguments.seconds):.2%} of a core")
        command = [BACKTRAIL, "status", "--watch", "--json"]
        watch = stack.enter_context(subprocess.Popen(command, env=env, stdout=subprocess.PIPE))
        stack.callback(watch.terminate)
        lines: queue.Queue[bytes] = queue.Queue()
        threading.Thread(target=lambda: [*map(lines.put, watch.stdout)], daemon=True).start()
        live = len(json.loads(lines.get(timeout=60))["sessions"])
        time.sleep(SETTLE_SECONDS)
        share = idle_share(psutil.Process(watch.pid), arguments.seconds)
        print(f"watching {live} quiet sessions for {arguments.seconds:.0f} s: {share:.2%} of a core")
        delays = [delay(home, claude_ids[0], ("waiting", "idle")[turn % 2], lines) for turn in range(CHANGES)]
        print(f"a change shows after: median {statistics.median(delays):.2f} s, longest {max(delays):.2f} s")


if __name__ == "__main__":
    main()
