"""What is read from a runner's output and from a reply."""

import pytest

from backtrail.base.text.replies import closing_question, gist
from backtrail.base.text.runners import is_test_command, run_verdict


@pytest.mark.parametrize(
    ("command", "output", "exited_ok", "verdict"),
    [
        ("pytest", "==== 2 failed, 5 passed in 0.31s ====", False, "failed"),
        ("pytest | tail -1", "==== 1 error in 0.12s ====", True, "failed"),
        ("pytest | tail -1", "4 passed, 1 xfailed in 0.12s", True, "passed"),
        ("node --test | tail", "# pass 3\n# fail 2\n# skipped 0", True, "failed"),
        ("node --test | tail", "ℹ pass 3\nℹ fail 0", True, "passed"),
        ("npx jest", "Tests:       1 failed, 9 passed, 10 total", False, "failed"),
        ("npx vitest run | tail", "      Tests  3 passed (3)", True, "passed"),
        ("bun run test", "@shop/core test:  12 pass\n@shop/core test:  1 fail", False, "failed"),
        ("go test ./... | tail", "--- FAIL: TestCart (0.00s)\nok  \tshop/api\t0.1s\nFAIL", True, "failed"),
        ("go test ./...", "FAIL\tshop/cart [build failed]\nok  \tshop/api\t0.1s\nFAIL", False, None),
        ("mise run test | tail", "[test] ok  \tshop/api\t(cached)", True, "passed"),
        ("cargo test", "test result: FAILED. 3 passed; 1 failed; 0 ignored", False, "failed"),
        ("bundle exec rspec", "12 examples, 1 failure", False, "failed"),
        ("mvn test", "[ERROR] Tests run: 4, Failures: 0, Errors: 1, Skipped: 0", False, "failed"),
        ("python -m unittest | tail", "Ran 3 tests in 0.001s\n\nOK", True, "passed"),
        ("npm test && git push", "  7 passing (20ms)\nerror: failed to push some refs", False, "passed"),
        ("npm test && git push", "error: failed to push some refs", False, None),
        ("pytest", "bash: pytest: command not found", False, None),
        ("pytest -s | tail", "retrying after 3 failed logins", True, None),
        ("make test", "", True, "passed"),
        ("cat ci.log", "2 failed, 5 passed in 0.31s", True, None),
    ],
)
def test_a_verdict_comes_from_the_runners_own_report(command, output, exited_ok, verdict):
    assert run_verdict(command, output, exited_ok=exited_ok) == verdict


@pytest.mark.parametrize(
    "command", ['git commit -m "Tidy up\n\npytest passes"', "cat > notes.md <<'EOF'\nnpm test\nEOF"]
)
def test_a_runner_that_is_only_quoted_runs_nothing(command):
    assert not is_test_command(command)


@pytest.mark.parametrize(
    ("reply", "question"),
    [
        ("Tests are red. Shall I revert the last commit?", "Shall I revert the last commit?"),
        ("I could cache the rates. Want me to?", "I could cache the rates. Want me to?"),
        ("Want me to add an index? It takes a minute.", "Want me to add an index?"),
        ("Which format?\n\n**A) WebP** is small\n\n**B) AVIF** is smaller", "Which format?"),
        ("Want me to:\n1. Ship it, or\n2. Wait?", "Want me to: Ship it, or Wait?"),
        ("Is it fast? Yes, it is.", None),
        ("The status:\n```\n?? a.py\nwhy?\n```", None),
        ("I added this example:\n\n“Why is it slow?”", None),
        ("The FAQ covers:\n- Is it free?\n- Is it fast?", None),
    ],
)
def test_the_question_that_a_reply_leaves(reply, question):
    assert closing_question(reply) == question


@pytest.mark.parametrize(
    ("reply", "outcome"),
    [
        (
            "I fixed the rounding in two places:\n- cart\n- tax\n\nRun:\n```\na\nb\n```",
            "I fixed the rounding in two places: cart; tax.",
        ),
        ("Committed as:\n```\nabc1234 Fix rounding\n```", "Committed as `abc1234 Fix rounding`."),
        ("## Summary\nHere is the query:\n```\na\nb\n```\nIt now uses the index.", "It now uses the index."),
        ("Changed:\n- the cart\n- the tax", "Changed: the cart; the tax."),
    ],
)
def test_a_gist_is_whole_sentences(reply, outcome):
    assert gist(reply, 200) == outcome
