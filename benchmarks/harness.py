"""What the benchmarks share: the usual history, a clean environment, and timing whole processes."""

import os
import platform
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

SHARED = Path(__file__).resolve().parents[2] / "shared"
BACKTRAIL = str(Path(sys.executable).with_name("backtrail"))
SERVE = [BACKTRAIL, "serve", "--no-open", "--no-llm", "--port", "0"]
USUAL_SESSIONS = 500
USUAL_MEGABYTES = 450

Figures = dict[str, float]
Measures = dict[str, Callable[[], float]]


def usual_history(home: Path, scale: int = 1) -> Path:
    """Write the usual history, or `scale` times it, unless `home` holds one already."""
    if not (home / "needles.json").exists():
        generator = SHARED / "tools" / "make_history.py"
        if not generator.exists():
            sys.exit(f"The history generator is not at {generator}. Put ../shared beside the checkout.")
        size = ["--sessions", str(USUAL_SESSIONS * scale), "--megabytes", str(USUAL_MEGABYTES * scale)]
        subprocess.run([sys.executable, generator, home, *size], check=True, stdout=subprocess.DEVNULL)
    return home


def environment(home: Path, state: Path) -> dict[str, str]:
    return {
        "PATH": os.environ["PATH"],
        "LANG": "C.UTF-8",
        "HOME": str(home),
        "BACKTRAIL_HOME": str(state),
        "BACKTRAIL_OFFLINE": "1",
        "OLLAMA_HOST": "127.0.0.1:0",
    }


def wall_time(command: Sequence[str], env: dict[str, str]) -> float:
    started = time.perf_counter()
    subprocess.run(command, env=env, check=True, capture_output=True, stdin=subprocess.DEVNULL)
    return time.perf_counter() - started


def median_of(runs: int, measure: Callable[[], float]) -> float:
    return statistics.median(measure() for _ in range(runs))


def in_turns(runs: int, measures: Measures, before: Callable[[], None] = lambda: None) -> Figures:
    """Medians. Taking turns spreads a shared machine's slow spells over all of them alike."""
    rounds = []
    for _ in range(runs):
        before()
        rounds.append({name: measure() for name, measure in measures.items()})
    return {name: statistics.median(each[name] for each in rounds) for name in measures}


def peak_megabytes(command: Sequence[str], env: dict[str, str]) -> float:
    """The largest sum of resident memory over its processes, sampled every 20 ms."""
    process = psutil.Popen(command, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    peak = 0
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(each.memory_info().rss for each in [process, *process.children(True)]))
        time.sleep(0.02)
    assert process.returncode == 0, f"{command} failed"
    return peak / 1e6


@contextmanager
def running(command: list[str], env: dict[str, str]) -> Iterator[None]:
    """A server, from when it listens and has gone quiet."""
    server = psutil.Popen(command, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        while server.cpu_percent(2) > 5 or not server.net_connections():
            assert server.poll() is None, "the server stopped"
        yield
    finally:
        server.terminate()
        server.wait()


def report(rows: dict[str, Figures]) -> None:
    names = list(dict.fromkeys(name for figures in rows.values() for name in figures))
    print(f"\n| Measure | {' | '.join(names)} |\n|---{'|---' * len(names)}|")
    for measure, figures in rows.items():
        cells = (f"{figures[name]:.3g}" if name in figures else "" for name in names)
        print(f"| {measure} | {' | '.join(cells)} |", flush=True)


def machine() -> str:
    system = f"{platform.system()} {platform.machine()}"
    return f"{system}, {os.cpu_count()} cores, Python {platform.python_version()}"
