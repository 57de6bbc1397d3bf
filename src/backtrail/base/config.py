"""`config.toml`: every setting, its default and how a bad value is reported."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from backtrail.base.regexes import regex
from backtrail.base.text.decoding import decode_saved
from backtrail.errors import InputError

MAX_CONFIG_BYTES = 1 << 20
MAX_DAYS = 36_500
# Text copied from a web page brings no-break spaces. Inside a quoted value they are meant.
_PASTED_SPACE = regex(r"""("(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')|\xa0""")

Days = Annotated[int, Meta(ge=1, le=MAX_DAYS)]
Count = Annotated[int, Meta(ge=1, le=10_000_000)]
Dollars = Annotated[float, Meta(ge=0, le=1_000_000)]
Name = Annotated[str, Meta(pattern=r"\S")]


class RootSetting(Struct, frozen=True, forbid_unknown_fields=True):
    """Another home folder or, with `source`, a second folder of that one agent."""

    path: Name
    host: Name | None = None
    source: Name | None = None


class PriceSetting(Struct, frozen=True, forbid_unknown_fields=True):
    """US dollars for a million tokens. The cache costs as much as input unless it has its own price."""

    model: Name
    input: Dollars
    output: Dollars
    cache_read: Dollars | None = None
    cache_write: Dollars | None = None


class Settings(Struct, frozen=True, kw_only=True):
    days: Days = 7
    limit: Count = 12
    sources: tuple[Name, ...] | None = None
    roots: tuple[RootSetting, ...] = ()
    exclude: tuple[Name, ...] = ()
    redact: tuple[Name, ...] = ()
    keep_diffs: bool = True
    prices: tuple[PriceSetting, ...] = ()
    share: tuple[Name, ...] = ()
    machine_name: Name | None = None
    show_archived: bool = False
    show_scheduled: bool = False
    show_subagents: bool = False
    show_reviews: bool = False
    max_age_days: Days = 90
    auto_prune: bool = False
    embed_model: Name = "Xenova/all-MiniLM-L6-v2"
    background_index: bool = True
    synonyms: tuple[tuple[Name, ...], ...] = ()
    summarizer: Literal["ollama", "claude", "openai", "none"] | None = None
    chat_model: Name = "qwen3:8b"
    chat_context: Annotated[int, Meta(ge=1024, le=10_000_000)] = 16_384
    chat_timeout: Annotated[int, Meta(ge=1, le=86_400)] = 120


_DAYS = f"a whole number of days from 1 to {MAX_DAYS}"
_SWITCH = "true or false, without quotes"
_EXPECTED = {
    "days": f"{_DAYS}, such as days = 7",
    "limit": "a whole number above 0, such as limit = 12",
    "sources": 'a list of source names, such as sources = ["claude-code", "codex"]',
    "roots": "[[roots]] tables, each with a path and optionally a host and a source",
    "exclude": 'a list of folders, such as exclude = ["~/private"]',
    "redact": "a list of regular expressions, such as redact = ['acme-[0-9]{8}']",
    "prices": "[[prices]] tables, each with a model and its input and output prices for a million tokens",
    "share": 'a list of folders, such as share = ["~/code/shop"]',
    "machine_name": 'a name, such as machine_name = "laptop"',
    "max_age_days": f"{_DAYS}, such as max_age_days = 90",
    "embed_model": 'a model name, such as embed_model = "nomic-embed-text"',
    "synonyms": 'a list of word lists, such as synonyms = [["invoice", "bill"]]',
    "summarizer": 'one of "ollama", "claude", "openai" and "none"',
    "chat_model": 'a model name, such as chat_model = "qwen3:8b"',
    "chat_context": "a number of tokens from 1024 up, such as chat_context = 16384",
    "chat_timeout": "a number of seconds from 1 to 86400, such as chat_timeout = 120",
}


def load_settings(path: Path) -> Settings:
    """Read the settings. The file is optional."""
    types = {setting.name: setting.type for setting in msgspec.structs.fields(Settings)}
    values = {}
    for key, value in _read_table(path).items():
        if key not in types:
            raise InputError(f"{path}: {key!r} is not a setting. {_suggestion(key, list(types))}")
        try:
            values[key] = msgspec.convert(value, types[key])
        except msgspec.ValidationError:
            expected = _EXPECTED.get(key, _SWITCH)
            raise InputError(f"{path}: {key} = {value!r} is not valid. Write {expected}.") from None
    settings = Settings(**values)
    for pattern in settings.redact:
        _check_pattern(path, pattern)
    return settings


def _read_table(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_CONFIG_BYTES + 1)
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Make it a readable file.") from error
    if len(content) > MAX_CONFIG_BYTES:
        raise InputError(f"{path} is larger than 1 MB, so it is not a settings file. Move it away.")
    import tomllib

    try:
        text = _PASTED_SPACE.sub(lambda found: found[1] or " ", decode_saved(content))
        return tomllib.loads(text)
    except UnicodeError:
        raise InputError(f"{path} is not text. Save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}. {_syntax_fix(text, str(error))}") from None


def _syntax_fix(text: str, message: str) -> str:
    place = re.search(r"line (\d+)", message)
    lines = text.rstrip().split("\n")
    line = lines[min(int(place[1]), len(lines)) - 1] if place else lines[-1]
    key = line.partition("=")[0].strip()
    if key in Settings.__struct_fields__:
        return f"For {key}, write {_EXPECTED.get(key, _SWITCH)}."
    return 'Write one key = value on each line, with text in straight "quotes".'


def _suggestion(key: str, known: list[str]) -> str:
    import difflib

    close = difflib.get_close_matches(key.lower(), known, n=1)
    return f"Did you mean {close[0]!r}?" if close else f"Remove it, or use one of: {', '.join(known)}."


def _check_pattern(path: Path, pattern: str) -> None:
    try:
        matches_nothing = re.compile(pattern).fullmatch("") is not None
    except (re.error, RecursionError, OverflowError) as error:
        raise InputError(
            f"{path}: redact has a bad regular expression, {pattern!r}: {error}. Correct or remove it."
        ) from None
    if matches_nothing:
        raise InputError(f"{path}: redact pattern {pattern!r} matches empty text. Use + in place of *.")
