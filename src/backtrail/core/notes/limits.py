"""How much a note or an import may hold, and the checks that come before anything is written."""

from backtrail.errors import InputError

MAX_NOTE_BYTES = 2 << 20
MAX_IMPORT_BYTES = 100 << 20
MAX_FIELD_CHARACTERS = 10_000


def too_large(what: str, limit: int) -> InputError:
    fix = "Split it, or keep it whole with `backtrail note import`" if what == "note" else "Split it"
    return InputError(f"{what} content is larger than the limit of {limit >> 20} MB. {fix}.")


def encode_content(content: str, what: str, limit: int) -> bytes:
    encoded = _encode(content[: limit + 1], f"{what} content")
    if len(encoded) > limit:
        raise too_large(what, limit)
    if not content.lstrip("\ufeff").strip():
        raise InputError(f"{what} content cannot be empty")
    return encoded


def check_fields(**fields: str | None) -> None:
    for name, value in fields.items():
        if len(value or "") > MAX_FIELD_CHARACTERS:
            raise InputError(f"{name} is longer than {MAX_FIELD_CHARACTERS:,} characters. Shorten it.")
        _encode(value or "", name)


def _encode(text: str, name: str) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError:
        raise InputError(f"input must be valid UTF-8: {name}") from None
