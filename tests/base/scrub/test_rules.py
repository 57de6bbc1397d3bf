import random
import re

import pytest

from backtrail.base.scrub import REDACTED, Cleaner, differs_only_in_marks, engine
from backtrail.base.scrub.rules import RULES
from backtrail.errors import InputError
from tests.support.secrets import fill, noise, passwords_with_symbols, private_key, survives

clean = Cleaner()
EXAMPLES = [example for rule in RULES for example in rule.examples]


def as_diff(text, sign):
    lines = text.split("\n")
    return f"@@ -1,{len(lines)} +1,{len(lines)} @@\n" + "".join(f"{sign}{line}\n" for line in lines)


def signs(diff):
    return [line[:1] for line in diff.split("\n")]


@pytest.mark.parametrize("example", EXAMPLES)
def test_each_example_is_caught_alone_and_in_a_diff_that_keeps_its_lines(example):
    text, secrets = fill(example, random.Random(1))

    for frame in (text, *(as_diff(text, sign) for sign in "+- ")):
        cleaned = clean(frame)
        assert not [secret for secret in secrets if survives(secret, cleaned)], cleaned
        assert clean(cleaned) == cleaned
        assert frame == text or signs(cleaned) == signs(frame)


@pytest.mark.parametrize("example", [example for rule in RULES for example in rule.harmless])
def test_each_harmless_example_stays(example):
    text, _ = fill(example, random.Random(1))

    for frame in (text, *(as_diff(text, sign) for sign in "+- ")):
        assert clean(frame) == frame


def test_without_re2_the_rules_catch_the_same(monkeypatch):
    texts = [fill(example, random.Random(1))[0] for example in EXAMPLES]
    expected = [clean(text) for text in texts]
    monkeypatch.setattr(engine, "re2", None)
    plain = [engine.Rule(rule.trigger, rule._pattern, rule._locate, examples=()) for rule in RULES]

    for number in engine.Triggers([rule.trigger for rule in plain]).in_text("any text"):
        texts = [plain[number].apply(text) for text in texts]

    assert texts == expected


def test_a_replaced_key_and_a_carriage_return_leave_a_diffs_lines_alone():
    old, new = (noise(64, seed=seed) for seed in (1, 2))
    first, _, last = private_key("").split("\n")
    diff = f"@@ -1,4 +1,4 @@\n {first}\n-{old}\n+{new}\n {last}\n a\rb\n"

    assert clean(diff) == f"@@ -1,4 +1,4 @@\n {REDACTED}\n-{REDACTED}\n+{REDACTED}\n {REDACTED}\n ab\n"


@pytest.mark.parametrize(
    "unit",
    [
        "-eyJabcdefgh",
        "key_",
        "key-",
        "sk-",
        "curl ",
        "://a:b",
        "--a",
        "1",
        "token=",
        "password: a",
        "mysql -p-",
        "token aB1cD",
        ":a@tcp(",
        ".abcdef.",
    ],
)
def test_a_long_run_of_one_fragment_is_handled(unit):
    """In quadratic time it would not end."""
    assert clean(unit * (100_000 // len(unit)) + "=\nthe end").endswith("the end")


def test_an_unclosed_string_of_backslashes_is_handled():
    assert clean('password="' + "\\" * 301 + "\nthe end").endswith("the end")


def test_a_pattern_that_would_backtrack_for_ever_still_works_in_any_script():
    own = Cleaner([r"(\w+\s?)+@acme\.com"])
    words = "many words and no address " * 2000

    assert own(f"{words}, josé@acme.com.") == f"{words}, {REDACTED}."


@pytest.mark.parametrize(
    ("pattern", "text", "expected"),
    [
        (r"(?<=badge )\d+", "badge 12", f"badge {REDACTED}"),
        (r"\bJosé\b", "José, Josée", f"{REDACTED}, Josée"),
    ],
)
def test_a_quick_pattern_keeps_pythons_meaning(pattern, text, expected):
    assert Cleaner([pattern])(text) == expected


@pytest.mark.parametrize("pattern", [r"(\w+\s?)+(?=@acme)", r"(a|aa){1,50}\1b", r"(?=.*x)a"])
def test_a_slow_pattern_that_re2_cannot_run_is_refused(pattern):
    with pytest.raises(InputError, match=re.escape("{1,40}")):
        Cleaner([pattern])


def test_a_users_pattern_cannot_hide_the_rest_of_a_secret():
    assert noise(14) not in Cleaner(["WORD"])(f"DB_PASSWORD={noise(14)}")


def test_texts_that_differ_only_in_marks_are_told_from_reworded_ones():
    assert differs_only_in_marks(f"ask {REDACTED} today", "ask acme today")
    assert differs_only_in_marks("ask acme today", f"ask {REDACTED} today")
    assert not differs_only_in_marks(f"ask {REDACTED} today", "ask acme tomorrow")
    assert not differs_only_in_marks("ask acme", "tell acme")


@pytest.mark.parametrize(
    "frame", ["password: {}\n", "DB_PASSWORD={}\n", "The password for staging is {} until Friday."]
)
def test_98_in_100_random_passwords_with_symbols_are_caught(frame):
    passwords = passwords_with_symbols(3000, random.Random(1))

    assert sum(survives(each, clean(frame.format(each))) for each in passwords) <= 60
