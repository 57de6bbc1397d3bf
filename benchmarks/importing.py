"""The time and memory that importing a large ChatGPT export takes.

.venv/bin/python benchmarks/importing.py WORK_FOLDER [--megabytes 1000]
"""

import argparse
import json
import random
import shutil
import time
import zipfile
from pathlib import Path

from harness import BACKTRAIL, environment, machine, peak_megabytes

MESSAGES = 40


def chat(number: int, words: list[str], rng: random.Random) -> dict[str, object]:
    nodes: dict[str, object] = {}
    for place in range(MESSAGES):
        role, length = ("assistant", 400) if place % 2 else ("user", 40)
        message = {
            "author": {"role": role},
            "create_time": 1.7e9 + number * 1000 + place,
            "content": {"content_type": "text", "parts": [" ".join(rng.choices(words, k=length))]},
        }
        key, parent = f"{number}-{place}", f"{number}-{place - 1}" if place else None
        nodes[key] = {"id": key, "parent": parent, "message": message}
    return {
        "conversation_id": f"chat-{number}",
        "title": words[number],
        "current_node": key,
        "mapping": nodes,
    }


def write_export(path: Path, megabytes: int) -> None:
    rng = random.Random(0)
    words = ["".join(rng.choices("aeioubcdfglmnprst", k=rng.randint(3, 9))) for _ in range(50_000)]
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("conversations.json", "w", force_zip64=True) as file,
    ):
        number = written = 0
        while written < megabytes * 1e6:
            written += file.write((b"," if number else b"[") + json.dumps(chat(number, words, rng)).encode())
            number += 1
        file.write(b"]")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--megabytes", type=int, default=1000)
    arguments = parser.parse_args()
    home, state = arguments.work / "empty-home", arguments.work / "import-state"
    home.mkdir(parents=True, exist_ok=True)
    shutil.rmtree(state, ignore_errors=True)
    if not (export := arguments.work / f"export-{arguments.megabytes}.zip").exists():
        write_export(export, arguments.megabytes)
    print(machine())
    for attempt in ("first", "second"):
        started = time.perf_counter()
        peak = peak_megabytes([BACKTRAIL, "import", str(export)], environment(home, state))
        print(f"{attempt} import: {time.perf_counter() - started:.0f} s, {peak:.0f} MB")
    print(f"store: {(state / 'store.db').stat().st_size / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
