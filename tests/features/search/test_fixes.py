"""What fixed an error before."""

import pytest

from backtrail.core.sessions.filters import Filters
from backtrail.core.workspace import Workspace
from backtrail.features.search.fixes.finder import MAX_ERROR_CHARACTERS, find_fixes
from tests.support.history import DAY

ERROR = "src/cart.ts(12,5): error TS2304: Cannot find name 'discount'."


def fixes(error=ERROR, **filters):
    with Workspace() as workspace:
        return find_fixes(workspace, error, Filters(**filters)).fixes


def steps(fix):
    return [step.text.removeprefix(f"{fix.cwd}/") for step in fix.steps]


@pytest.fixture
def failed(history):
    return history.claude("build it").shell("npm run build", ERROR, failed=True)


def test_the_steps_run_from_the_failure_to_the_pass_without_the_looking_around(failed, cli):
    failed.reply("The import is missing.").shell("rg discount src | head", "src/offers.ts")
    failed.edit("src/cart.ts", old="// none\n", new="import { discount } from './offers'\n")
    failed.edit("src/wrong.ts", failed=True).call("Bash", command="rm -r src").refuse("no")
    failed.shell("npm install").shell("npm run build", "Built.").shell("git push")

    (fix,) = cli.json("fixes", ERROR)["fixes"]
    assert (fix["session_id"], fix["turn"], fix["error"], fix["confirmed"]) == (failed.id, 2, ERROR, True)
    assert [(step["kind"], step["text"].removeprefix(f"{failed.cwd}/")) for step in fix["steps"]] == [
        ("edit", "src/cart.ts"),
        ("command", "npm install"),
        ("command", "npm run build"),
    ]
    shown = cli.run("fixes", ERROR).stdout
    assert "Claude Code said: The import is missing." in shown
    assert "+import { discount } from './offers'" in shown
    assert f"backtrail show {failed.id[:8]} --turn 2" in shown


@pytest.mark.parametrize(
    ("then", "now"),
    [
        (ERROR, "/srv/app/lib/basket.ts(340,19): error TS2304: Cannot find name 'discount'."),
        (ERROR, f"\x1b[31m{ERROR}\x1b[0m\r\n"),
        (ERROR, f"> shop@1.0.0 build\n> tsc\n\n{ERROR}\nnpm ERR! code 2"),
        ("fatal: bad object 3f2a91c47be0", "fatal: bad object 77d01b5"),
        ("listen EADDRINUSE: address in use :::3000", "listen EADDRINUSE: address in use :::8080"),
        ("/bin/bash: line 1: pnpm: command not found", "-bash: pnpm: command not found"),
        ("bash: pnpm: command not found", "zsh: command not found: pnpm"),
        ("open /a/b/app.toml: no such file or directory", "open /c/app.toml: no such file or directory"),
        (
            "Linting 3 files\nlint.sh: line 13: CI: unbound variable",
            "Go\nlint.sh: line 2: CI: unbound variable",
        ),
        ("/usr/bin/ld: cannot find -lssl", "/opt/gcc/bin/ld: cannot find -lssl"),
        (
            "Traceback (most recent call last):\n  File \"/a/x.py\", line 3, in go\nKeyError: 'sku'",
            "Traceback (most recent call last):\n  File \"C:\\b\\y.py\", line 9, in run\nKeyError: 'sku'",
        ),
    ],
)
def test_paths_numbers_and_hashes_may_change(history, then, now):
    session = history.codex("build it").shell("make", then, failed=True)
    assert [fix.session_id for fix in fixes(now)] == [session.id]


@pytest.mark.parametrize(
    ("then", "now"),
    [
        (ERROR, "src/cart.ts(12,5): error TS2304: Cannot find name 'total'."),
        ("bash: pnpm: command not found", "bash: cargo: command not found"),
        ("No module named 'yaml.loader'", "No module named 'numpy.core'"),
        ("The requested URL returned error: 404", "The requested URL returned error: 503"),
        ("KeyError: 'sku'\nmake: *** [all] Error 1", "KeyError: 'vat'\nmake: *** [all] Error 1"),
        ("Error: Cannot find module './offers'", "Error: Cannot find module './basket'"),
        ("open /a/app.toml: no such file or directory", "open /a/data.csv: no such file or directory"),
        (
            "[lint] a.go:3: unused\n[lint] ERROR task failed",
            "[lint] a.go:3: too long\n[lint] ERROR task failed",
        ),
        ("Found 1 error.", "Found 2 errors.\nFound 1 error."),
        (f"No luck. {'Some words. ' * 20} It matches a repo that I found.", "no matches found: repo"),
        ("Command failed with exit code 1", "Command failed with exit code 1"),
    ],
)
def test_another_error_is_not_offered(history, then, now):
    history.claude("build it").shell("make", then, failed=True).shell("make clean").shell("make")
    assert fixes(now) == []


def test_an_error_in_a_file_that_was_read_is_no_occurrence(history):
    history.claude("read the guide").shell("cat docs/errors.md", ERROR).edit("docs/errors.md")
    assert fixes() == []


@pytest.mark.parametrize(
    ("failing", "later", "output", "confirmed"),
    [
        ("pytest", "cd api && pytest -q", "3 passed", True),
        ("git push", "git push --set-upstream origin topic", "", True),
        ("pytest", "pytest tests/test_one.py", "1 passed", False),
        ("pytest", "ruff check", "All checks passed!", False),
        ("pytest", "pytest | tail -5", "1 failed, 2 passed in 0.1s", False),
        ("pytest", "pytest || true", ERROR, False),
    ],
)
def test_only_the_same_command_passing_confirms(history, failing, later, output, confirmed):
    history.claude("go").shell(failing, ERROR, failed=True).edit("cart.py").shell(later, output)
    (fix,) = fixes()
    assert (fix.confirmed, steps(fix)[0]) == (confirmed, "cart.py")
    assert fix.verdict.startswith("Confirmed" if confirmed else "Not confirmed")


def test_a_pass_with_nothing_changed_is_not_called_a_fix(failed, history):
    failed.shell("npm run build")
    mended = history.claude("build it", ago=9 * DAY).shell("npm run build", ERROR, failed=True)
    mended.edit("src/cart.ts").shell("npm run build")
    first, second = fixes()
    assert (first.session_id, second.session_id) == (mended.id, failed.id)
    assert "no edit or command in between" in second.verdict


def test_failed_attempts_are_one_story(failed):
    failed.edit("a.ts").shell("npm run build", ERROR, failed=True).edit("b.ts").shell("npm run build")
    assert [steps(fix) for fix in fixes()] == [["a.ts", "b.ts", "npm run build"]]


def test_a_pass_after_the_work_moved_on_confirms_nothing(failed):
    for request in ("leave it", "write the docs", "now the footer"):
        failed.prompt(request).reply("Done.")
    failed.edit("footer.ts").shell("npm run build")
    assert [(fix.confirmed, fix.steps) for fix in fixes()] == [(False, [])]


def test_an_error_that_the_person_pasted_counts(history):
    history.claude(f"I get this:\n{ERROR}").edit("src/cart.ts")
    assert [(fix.command, fix.confirmed, steps(fix)) for fix in fixes()] == [(None, False, ["src/cart.ts"])]


def test_a_confirmed_fix_comes_before_a_newer_guess_and_filters_apply(failed, history):
    failed.edit("guess.ts")
    old = history.claude("build", cwd=history.project("wiki"), ago=30 * DAY)
    old.shell("tsc", ERROR, failed=True).edit("real.ts").shell("tsc")
    assert [fix.session_id for fix in fixes()] == [old.id, failed.id]
    assert [fix.session_id for fix in fixes(project="shop")] == [failed.id]


def test_one_session_does_not_crowd_out_anothers_remedy(history):
    old = history.claude("build", ago=30 * DAY).shell("tsc", ERROR, failed=True).edit("a.ts").shell("tsc")
    new = history.claude("build")
    for _ in range(3):
        new.shell("tsc", ERROR, failed=True).edit("b.ts").shell("tsc")
    assert [fix.session_id for fix in fixes()] == [new.id, old.id, new.id]


def test_it_reads_a_piped_error_and_one_that_begins_with_a_dash(history, cli):
    error = "--- FAIL: TestRounding (0.01s)"
    session = history.claude("test it").shell("go test", error, failed=True)
    for found in (cli.json("fixes", "-", input=f"\ufeffok\r\n{error}\r\n"), cli.json("fixes", error)):
        assert [fix["session_id"] for fix in found["fixes"]] == [session.id]


def test_finding_nothing_and_bad_input_are_explained(failed, cli):
    assert "No session met that error" in cli.run("fixes", "fatal: the okapi is missing").stdout
    assert "says too little" in cli.run("fixes", "build failed").stderr
    assert "empty" in cli.json("fixes", "-", input="\n", code=2)["error"]
    assert "tail -50" in cli.json("fixes", "-", input="x" * (MAX_ERROR_CHARACTERS + 1), code=2)["error"]
