"""The web app under load, on a very long session, and how soon it shows a change.

    python benchmarks/web_load.py FOLDER [--clients 20]

FOLDER keeps the usual history between runs. The clients ask for pages and JSON without a pause for as long
as `backtrail index --full` runs beside the server; any reply but 200 is an error, and makes the exit code 1.
The other two figures are taken in Chromium. Search is by keywords.
"""

import argparse
import http.client
import json
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from harness import BACKTRAIL, environment, machine, usual_history, wall_time
from playwright.sync_api import Page, sync_playwright
from watch_cost import set_claude_state

TURNS = 10_000
RUNS = 10
LONG_ID = "10000000-0000-4000-8000-000000000000"
QUERIES = ("cache", "failing+test", "database+migration", "why+is+the+build+slow")
REPLY = """The **retry** loop in `client.py` gave up too early, so step {0} now waits longer.

```python
def fetch(url: str, tries: int = {0}) -> Response:
    return retry(lambda: get(url, timeout=5), tries)
```

- The tests pass.
- Nothing else calls it."""


class Server(NamedTuple):
    port: int
    token: str

    def get(self, path: str) -> tuple[int, bytes]:
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            connection.request("GET", path, headers={"X-Api-Token": self.token})
            response = connection.getresponse()
            return response.status, response.read()

    def link(self, path: str) -> str:
        return f"http://127.0.0.1:{self.port}{path}{'&' if '?' in path else '?'}token={self.token}"


def linked_home(history: Path, home: Path) -> None:
    """Each project is linked by itself, so that the long session stays out of the usual history."""
    for folder in (".claude/projects/long", ".claude/sessions", ".codex"):
        (home / folder).mkdir(parents=True)
    for folder in (*history.glob(".claude/projects/*"), history / ".codex/sessions"):
        (home / folder.relative_to(history)).symlink_to(folder)


def exchange(number: int) -> Iterator[tuple[str, object]]:
    """Four turns: a prompt, a remark, a command with its output, and a reply with code."""
    call = {"type": "tool_use", "id": f"call{number}", "name": "Bash", "input": {"command": "pytest -q"}}
    yield "user", f"Step {number} still times out. Find out why, and fix it."
    yield "assistant", [{"type": "text", "text": "I will run the tests first."}]
    yield "assistant", [call]
    yield "user", [{"type": "tool_result", "tool_use_id": call["id"], "content": "test_x PASSED\n" * 40}]
    yield "assistant", [{"type": "text", "text": REPLY.format(number)}]


def write_long_session(home: Path) -> None:
    common = {"sessionId": LONG_ID, "cwd": str(home / "long")}
    with (home / f".claude/projects/long/{LONG_ID}.jsonl").open("w") as file:
        for number in range(TURNS // 4):
            at = datetime.fromtimestamp(time.time() - TURNS + number, UTC).isoformat()
            for role, content in exchange(number):
                message = {"id": uuid.uuid4().hex, "role": role, "content": content}
                record = {"type": role, "uuid": str(uuid.uuid4()), "timestamp": at, "message": message}
                print(json.dumps(common | record), file=file)


@contextmanager
def serving(env: dict[str, str]) -> Iterator[Server]:
    command = [BACKTRAIL, "serve", "--port", "0", "--json"]
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE) as process:
        try:
            announced = b""
            while not announced.rstrip().endswith(b"}"):
                announced += process.stdout.readline() or sys.exit("The server did not start.")
            token = Path(env["BACKTRAIL_HOME"], "api-token").read_text().strip()
            yield Server(json.loads(announced)["port"], token)
        finally:
            process.terminate()


def client(server: Server, ids: list[str], indexer: subprocess.Popen, seed: int) -> list[tuple[str, float]]:
    """Each request's outcome and seconds."""
    chance, outcomes = random.Random(seed), []
    while indexer.poll() is None:
        query, session = chance.choice(QUERIES), chance.choice(ids)
        pages = ("/", "/running", "/sessions", f"/sessions/{session}", f"/search?q={query}")
        routes = ("/recap", "/live", "/sessions", f"/sessions/{session}", f"/search?q={query}")
        path = chance.choice((*pages, *(f"/api{route}" for route in routes)))
        started = time.perf_counter()
        try:
            status, _ = server.get(path)
            outcome = "ok" if status == 200 else f"{status} from {path}"
        except (OSError, http.client.HTTPException) as error:
            outcome = f"{type(error).__name__} from {path}"
        outcomes.append((outcome, time.perf_counter() - started))
    return outcomes


def measure_load(server: Server, env: dict[str, str], clients: int) -> int:
    """Returns the number of errors."""
    ids = [each["id"] for each in json.loads(server.get("/api/sessions?all=1")[1])["sessions"]]
    command, started = [BACKTRAIL, "index", "--full", "--no-embed"], time.perf_counter()
    with (
        subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL) as indexer,
        ThreadPoolExecutor(clients) as pool,
    ):
        results = pool.map(lambda seed: client(server, ids, indexer, seed), range(clients))
        outcomes = [outcome for result in results for outcome in result]
    if indexer.returncode:
        sys.exit("The re-index failed.")
    errors = Counter(outcome for outcome, _ in outcomes if outcome != "ok")
    print(
        f"{clients} clients during a {time.perf_counter() - started:.0f} s re-index of {len(ids)} sessions: "
        f"{len(outcomes)} requests, {errors.total()} errors; {spread([seconds for _, seconds in outcomes])}"
    )
    for error, times in errors.most_common(10):
        print(f"  {times} of {error}")
    return errors.total()


def time_to_open(page: Page, server: Server, turn: int) -> float:
    """From the start of a whole page load to the frame after the one that shows the turn."""
    page.goto("about:blank")
    page.goto(server.link(f"/sessions/{LONG_ID}?turn={turn}"))
    painted = """turn => new Promise((resolve, reject) => requestAnimationFrame(() => setTimeout(() => {
        const { top, bottom } = document.getElementById(`turn-${turn}`).getBoundingClientRect();
        bottom > 0 && top < innerHeight ? resolve(performance.now()) : reject("The turn is not in view.");
    })))"""
    return page.evaluate(painted, turn) / 1000


def time_to_show(page: Page, home: Path, state: str) -> float:
    page.wait_for_timeout(1000 + 1000 * random.random())  # so that changes fall anywhere between two polls
    started = time.perf_counter()
    set_claude_state(home, LONG_ID, state)
    row = ".rows.running > .working" if state == "busy" else ".rows.running > .waiting"
    page.wait_for_function("row => document.querySelector(row)", arg=row)
    return time.perf_counter() - started


def measure_pages(server: Server, home: Path, chromium: str) -> None:
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        for turn in (1, TURNS // 2, TURNS):
            times = [time_to_open(page, server, turn) for _ in range(RUNS)]
            print(f"a session of {TURNS:,} turns opens at turn {turn:,}: {spread(times)}")
        page.goto(server.link("/running"))
        delays = [time_to_show(page, home, ("waiting", "busy")[run % 2]) for run in range(RUNS)]
        print(f"a change of state shows on the Running page: {spread(delays)}")


def spread(seconds: list[float]) -> str:
    return f"median {statistics.median(seconds):.2f} s, longest {max(seconds):.2f} s"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--clients", type=int, default=20)
    arguments = parser.parse_args()
    chromium = shutil.which("chromium") or sys.exit("This needs `chromium` on PATH.")
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch, "home")
        env = environment(home, Path(scratch, "state"))
        linked_home(usual_history(arguments.folder.resolve()), home)
        write_long_session(home)
        wall_time([BACKTRAIL, "index", "--no-embed"], env)
        print(machine())
        with serving(env) as server:
            measure_pages(server, home, chromium)
            errors = measure_load(server, env, arguments.clients)
    sys.exit(1 if errors else 0)


if __name__ == "__main__":
    main()
