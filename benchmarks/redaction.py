"""How many secrets the scrubber catches, and how much harmless text it takes with them.

    python -m benchmarks.redaction [--show] [FOLDER...]

Source and lock files are read from the folders, by default Python's library and the installed packages.
"""

import argparse
import json
import random
import sysconfig
from collections.abc import Iterable
from pathlib import Path

from backtrail.base.scrub import Cleaner
from backtrail.base.scrub.rules import RULES
from tests.support.secrets import fill, passwords_with_symbols, survives

# Ways to write a secret, as templates like the rules' examples. Some are beyond the rules.
FORMS = Path(__file__).with_name("secret-forms.jsonl")
SOURCE = {".py", ".js", ".ts", ".go", ".rs", ".c", ".h", ".rb", ".java", ".sh"}
LOCKS = {"RECORD", "go.sum", "package-lock.json", "yarn.lock", "pnpm-lock.yaml", "Cargo.lock", "uv.lock"}
PASSWORD_FRAMES = {
    "unquoted YAML": lambda password: f"db:\n  password: {password}\n  port: 5432\n",
    ".env": lambda password: f"DB_HOST=db\nDB_PASSWORD={password}\nDEBUG=1\n",
    "JSON": lambda password: json.dumps({"user": "app", "password": password}),
    "a diff": lambda password: f"@@ -1 +1,2 @@\n DB_HOST=db\n+DB_PASSWORD={password}\n",
    "a flag": lambda password: f"docker login -u app -p {password} registry.example.com",
    "a sentence": lambda password: f"The password for staging is {password} until Friday.",
    "a URL": lambda password: f"postgres://app:{password}@db.internal/shop",
}

clean = Cleaner()


def report(name: str, total: int, failures: list[str], verb: str, *, show: bool) -> None:
    print(f"{name}: {len(failures)} of {total} {verb} ({len(failures) / max(total, 1):.4%})")
    for failure in failures[:: max(1, len(failures) // 25)] if show else ():
        print(f"    {failure[:200]!r}")


def missed(cases: Iterable[tuple[str, list[str]]]) -> list[str]:
    return [clean(text) for text, secrets in cases if any(survives(each, clean(text)) for each in secrets)]


def changed_lines(files: Iterable[Path]) -> tuple[int, list[str]]:
    total, changed = 0, []
    for file in files:
        text = file.read_text("utf-8", "replace").replace("\f", "")
        lines, kept = text.split("\n"), set(clean(text).split("\n"))
        total += len(lines)
        changed += [line.strip() for line in lines if line not in kept]
    return total, changed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path)
    parser.add_argument("--show", action="store_true", help="print some of the failures")
    options = parser.parse_args()
    rng = random.Random(0)

    examples = [example for rule in RULES for example in rule.examples]
    others = [form for form in map(json.loads, FORMS.read_text("utf-8").splitlines()) if form not in examples]
    for name, forms in (("examples of the rules", examples), ("other labelled forms", others)):
        cases = [fill(form, rng) for form in forms for _ in range(40)]
        report(f"{len(forms)} {name}", len(cases), missed(cases), "missed", show=options.show)
    for name, frame in PASSWORD_FRAMES.items():
        passwords = passwords_with_symbols(2000, rng)
        failures = missed((frame(password), [password]) for password in passwords)
        report(f"Passwords in {name}", len(passwords), failures, "missed", show=options.show)

    folders = options.folders or [Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib")]
    # Tests are left out, since they are full of sample passwords and keys.
    skipped = {"test", "tests", "testdata", "site-packages"}
    files = [
        file
        for folder in folders
        for file in sorted(folder.rglob("*"))
        if skipped.isdisjoint(file.relative_to(folder).parts) and file.is_file()
    ]
    for name, chosen in (
        ("Source", (file for file in files if file.suffix in SOURCE)),
        ("Lock files", (file for file in files if file.name in LOCKS)),
    ):
        report(name, *changed_lines(chosen), "lines changed", show=options.show)


if __name__ == "__main__":
    main()
