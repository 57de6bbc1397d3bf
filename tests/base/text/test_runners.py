import pytest

from backtrail.base.text.runners import is_test_command, run_verdict


@pytest.mark.parametrize(
    "command",
    [
        "uv run pytest -x",
        "cd api && CI=1 npm run test:unit",
        "python3 -m unittest",
        ".venv/bin/pytest",
        "go test ./...",
        "./gradlew clean test",
        "npx vitest run",
        "make test",
        "pnpm --filter web test",
        "scripts/test",
    ],
)
def test_commands_that_run_tests(command):
    assert is_test_command(command)


@pytest.mark.parametrize(
    "command",
    [
        "pip install pytest",
        "grep -r jest .",
        "cat pytest.ini",
        "test -f a",
        "npm install test",
        "ls tests",
        "pytest --version",
    ],
)
def test_commands_that_only_mention_tests(command):
    assert not is_test_command(command)


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("pytest -q | tail -3", "ERROR tests/test_a.py\n1 error in 0.12s"),
        ("pytest | tail -1", "===== 2 failed, 10 passed, 1 warning in 3.20s ====="),
        ("node --test | tail", "# pass 4\n# fail 2"),
        ("npx jest 2>&1 | tail", "Tests:       1 failed, 5 passed, 6 total"),
        ("npx vitest run | tail", " Test Files  1 failed | 3 passed (4)"),
        ("mise run test", "[test] --- FAIL: TestRound (0.00s)\n[test] ok  \tshop/cart\t0.2s"),
        ("cargo test; echo done", "test result: FAILED. 3 passed; 1 failed"),
        ("bundle exec rspec | tail", "12 examples, 2 failures"),
        ("python -m unittest 2>&1 | tail", "Ran 3 tests in 0.1s\n\nFAILED (failures=1)"),
        ("mvn test | tail", "[ERROR] Tests run: 4, Failures: 0, Errors: 1, Skipped: 0"),
        ("./gradlew test | tail", "12 tests completed, 1 failed"),
        ("mix test | tail", "8 tests, 1 failure"),
        ("bun test | tail", " 7 pass\r\n 1 fail\r\n"),
    ],
)
def test_a_runners_report_of_failures_counts_whatever_the_exit_code(command, output):
    assert run_verdict(command, output, exited_ok=True) == "failed"


@pytest.mark.parametrize(
    ("command", "output", "exited_ok", "verdict"),
    [
        ("npm test && git push", "Tests: 6 passed, 6 total\nerror: failed to push", False, "passed"),
        ("pytest", "4 passed, 1 xfailed in 0.3s", True, "passed"),
        ("make test", "", True, "passed"),
        ("make test | tail", "", True, None),
        ("go test ./...", "zsh:1: command not found: go", False, None),
        ("go test ./...", "ok  \tshop/cart\t0.2s\nFAIL\tshop/price [build failed]", False, None),
        ("npm test && git push", "error: failed to push some refs", False, None),
        ("cat ci.log", "2 failed, 1 passed in 1s", True, None),
        ("git commit -m 'Run pytest in CI'", "1 failed", False, None),
    ],
)
def test_nothing_else_is_a_failure(command, output, exited_ok, verdict):
    assert run_verdict(command, output, exited_ok=exited_ok) == verdict
