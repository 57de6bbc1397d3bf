import pytest

from backtrail.base.config import Settings, load_settings
from backtrail.errors import InputError
from tests.support.history import DAY

TEXT = 'days = 30 # café\nsources = ["codex"]\n'


def test_the_file_is_optional(tmp_path):
    assert load_settings(tmp_path / "absent.toml") == Settings()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_it_reads_the_same_however_it_was_saved(tmp_path, encoding, newline):
    path = tmp_path / "config.toml"
    path.write_bytes(TEXT.replace("\n", newline).encode(encoding))
    assert load_settings(path) == Settings(days=30, sources=("codex",))


def test_no_break_spaces_count_as_spaces_outside_quotes(tmp_path):
    path = tmp_path / "config.toml"
    path.write_text('days\xa0=\xa030\nexclude = ["a\xa0b"]', encoding="utf-8")
    assert load_settings(path) == Settings(days=30, exclude=("a\xa0b",))


@pytest.mark.parametrize(
    ("text", "key", "fix"),
    [
        ('days = "7"', "days", "days = 7"),
        ("days = 0", "days", "from 1"),
        ("days = true", "days", "whole number"),
        ("limit = 1.5", "limit", "limit = 12"),
        ('sources = "codex"', "sources", "a list"),
        ('show_archived = "yes"', "show_archived", "true or false"),
        ("dayz = 3", "dayz", "Did you mean 'days'"),
        ("[backtrail]\ndays = 3", "backtrail", "Remove it"),
        ("chat_model = qwen3:8b", "chat_model", '"qwen3:8b"'),
        ("redact = ['(']", "redact", "Correct or remove"),
        ("redact = ['a*']", "redact", "Use +"),
        ("[[roots]]\nhost = 'box'", "roots", "path"),
        ("#" * 2_000_000, "1 MB", "Move it"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_value_names_the_file_the_key_and_the_fix(tmp_path, text, key, fix):
    path = tmp_path / "config.toml"
    path.write_text(text)
    with pytest.raises(InputError) as raised:
        load_settings(path)
    assert all(part in str(raised.value) for part in (str(path), key, fix))


def test_settings_take_effect_and_flags_win(history, cli, configure):
    history.claude("Not enabled", "Done.", cwd=history.project("a"))
    history.codex("Three weeks old", "Done.", ago=21 * DAY)
    configure(TEXT)
    assert [card["name"] for card in cli.json("recap")["projects"]] == ["shop"]
    assert cli.json("recap", "--days", 7)["projects"] == []


def test_an_unknown_source_is_named(cli, configure):
    configure('sources = ["claude"]')
    error = cli.json("list", code=2)["error"]
    assert all(part in error for part in ("config.toml", "sources", "claude-code"))
