"""Syncing the usual history over SSH, and searching a large team's hub.

    .venv/bin/python -m benchmarks.syncing FOLDER

It starts its own sshd and PostgreSQL on loopback. FOLDER keeps the generated history between runs.
"""

import argparse
import json
import random
import statistics
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import psutil

from backtrail.core.sessions.filters import NO_FILTERS
from backtrail.features.search.engine import search
from backtrail.features.sync import team
from benchmarks.harness import machine, usual_history
from tests.support.remotes import Computer, Hub, Postgres

PEOPLE = 50
QUERIES = 100


def timed(computer: Computer, *arguments: str) -> tuple[float, float]:
    """Seconds, and the command's peak memory in MB."""
    started, peak = time.perf_counter(), 0
    with computer.start(*arguments) as process:
        while process.poll() is None:
            peak = max(peak, psutil.Process(process.pid).memory_info().rss)
            time.sleep(0.02)
        assert process.returncode == 0, process.stderr.read()
    return time.perf_counter() - started, peak / 1e6


def traffic(laptop: Computer) -> int:
    return int(laptop.run("sync", "-v").stderr.partition("exchanged ")[2].split()[0])


def over_ssh(laptop: Computer, devbox: Computer) -> None:
    print(f"index: {timed(devbox, 'index', '--no-embed')[0]:.1f} s")
    seconds, peak = timed(laptop, "remote", "add", "devbox", devbox.serve_ssh(laptop))
    print(f"first sync: {seconds:.1f} s, {peak:.0f} MB")
    session = devbox.history.claude("Clean up", "Cleaned.")
    for number in range(300):
        session.prompt(f"Step {number}").shell("make", " ".join(map(str, range(number, number + 300))))
    laptop.sync()
    print(f"nothing new: {traffic(laptop)} bytes")
    session.prompt("One more thing").call("Bash", command="rm -rf dist")
    print(f"one new turn: {traffic(laptop)} bytes")
    process, delays = devbox.history.run_claude(session, "busy"), []
    with laptop.start("status", "--watch", "--json") as watch:
        for _ in range(5):
            while json.loads(watch.stdout.readline())["queue"]:
                pass
            time.sleep(2 + random.random())
            started = time.perf_counter()
            devbox.history.run_claude(session, "waiting", "permission prompt", process=process, since_ago=0)
            while not json.loads(watch.stdout.readline())["queue"]:
                pass
            delays.append(time.perf_counter() - started)
            devbox.history.run_claude(session, "busy", process=process)
        watch.kill()
    print(f"a remote prompt shows after at most {max(delays):.1f} s")


def multiply(hub: Hub, people: int) -> None:
    """Give each other person a copy of the first one's rows."""
    people_numbers = f"generate_series(2, {people}) AS n"
    key = "'person' || n, source, n || id"
    hub.sql(
        "admin",
        f"""INSERT INTO backtrail.sessions SELECT {key}, bucket, version, content, origin, n || parent_id,
                agent_time, project, git_address, shared FROM backtrail.sessions, {people_numbers};
            INSERT INTO backtrail.parts SELECT {key}, name, data FROM backtrail.parts, {people_numbers};
            SET maintenance_work_mem = '1GB';
            DROP INDEX backtrail.words_words_idx;
            INSERT INTO backtrail.words SELECT {key}, name, words FROM backtrail.words, {people_numbers};
            CREATE INDEX ON backtrail.words USING gin (words);
            ANALYZE""",
    )


def through_hub(laptop: Computer, devbox: Computer, hub: Hub, home: Path, people: int) -> None:
    hub.join(devbox)
    print(f"first sync to a hub, all of it shared: {timed(devbox, 'sync')[0]:.1f} s")
    multiply(hub, people)
    hub.join(laptop, role="second")
    words = [needle["word"] for needle in json.loads((home / "needles.json").read_text())]
    titles = [" ".join(session.title.split()[:4]) for session in devbox.trail().sessions(limit=QUERIES)]
    workspace, times = laptop.workspace(), []
    for query in (words[: QUERIES // 2] + titles)[:QUERIES]:
        started = time.perf_counter()
        search(team.for_search(workspace, query, NO_FILTERS), query, mode="keyword")
        times.append((time.perf_counter() - started) * 1000)
    ((sessions,),) = hub.sql("admin", "SELECT count(*) FROM backtrail.sessions WHERE parent_id IS NULL")
    median, slow = statistics.median(times), statistics.quantiles(times, n=20)[-1]
    print(f"team search of {sessions} sessions: median {median:.0f} ms, 95th percentile {slow:.0f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--people", type=int, default=PEOPLE, help="0 leaves the hub out")
    arguments = parser.parse_args()
    home = usual_history(arguments.folder / "home")
    print(machine())
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        laptop, devbox, reader = (Computer(scratch / name, stack) for name in ("laptop", "devbox", "reader"))
        roots = f'[[roots]]\npath = "{home}"\n'
        devbox.configure(roots)
        over_ssh(laptop, devbox)
        if arguments.people:
            devbox.configure(f'share = ["/"]\n{roots}')
            through_hub(reader, devbox, Postgres(stack).new_hub(), home, arguments.people)


if __name__ == "__main__":
    main()
