"""Long base64 and hex runs, told apart from paths, identifiers, UUIDs and checksums."""

import re
from collections.abc import Iterator
from functools import lru_cache

from backtrail.base.regexes import regex
from backtrail.base.scrub.engine import Rule
from backtrail.base.scrub.marks import Span

MIN_LENGTH = 40

# Forty digits are a commit hash; anything longer is taken for a key, unless it stands where checksums do.
_LONG_HEX = regex(r"(?<![0-9A-Za-z])(?:0x)?[0-9a-fA-F]{41,}+(?![0-9A-Za-z])")
_CHECKSUM_LABEL = regex(
    r"""(?:sha-?(?:1|224|256|384|512)(?:sum)?|blake\w{1,3}|(?<![a-z])(?:h1|zh|oid|commit|etag|cksum)
         |checksum|shasum|hash|digest|integrity|fingerprint)
        (?:e?s)?(?:[ ]value|[ ]is|[ ]\(.{1,150}\))?[\\"'`*]{0,3}[ ]{0,20}
        [-:=@(]?[\s\\"'`*\[]{0,40}(?:\w{1,4}/)?\Z""",
    re.VERBOSE | re.IGNORECASE,
)
_SECRET_LABEL = regex(r"(?i)(?:secret|token|password|key|hmac)[\w-]{0,12}\Z")
_NAMES_ITS_ALGORITHM = regex(r"sha(?:1|256|384|512)-")
# A folder or an address named by content, and the unlabelled checksums in Elixir's and Deno's lock files.
_BEFORE_HEX_CHECKSUM = regex(
    r"(?:(?<![\w:/])/[\w./-]*/|/packages/\w\w/\w\w/|/(?:blobs|sha256)/"
    r"""|\{:hex, :\w+, "[^"]+", "|"hexpm", "|"https://[^"]+": ")\Z"""
)
_FILE_NAME_AFTER = regex(r" [ *]\S")
_CHECKSUM_LENGTHS = (56, 60, 64, 96, 128)
_HASH_OR_UUID = regex(r"(?<![0-9A-Za-z])[0-9a-fA-F]{4,}+(?![0-9A-Za-z])")
_UNLIKE_WORDS = regex(r"[0-9][A-Za-z]|[A-Z][0-9]|[a-z][A-Z]{1,9}[a-z][A-Z]|[0-9]{41}")
_TOKEN = regex(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+")
_UNSPEAKABLE = regex(r"[^aeiouy]{5}|^[^aeiouy]+$|q(?![ul]|$)|j[^aeious]|[^aeiounrt]z[^aeiouyz]")
_SEPARATORS = regex(r"[/_-]")
_LOOK_AT = 2000
_PLAIN_SHARE = 0.62


def _secrets(match: re.Match[str]) -> Iterator[Span]:
    text, (start, end) = match.string, match.span("run")
    if text[start] in "+-" and text[start - 1 : start] == "\n":  # a diff's sign
        start += 1
    run = text[start:end]
    if not _may_hold_a_secret(run[:_LOOK_AT]) and len(run) <= _LOOK_AT:
        return
    if _NAMES_ITS_ALGORITHM.match(run) or _is_labelled_checksum(text, start):
        return
    if _is_random(run):
        yield start, match.end()
        return
    for part in run.split("/"):
        if len(part) >= MIN_LENGTH and _is_random(part):
            yield start, start + len(part)
        elif len(part) > MIN_LENGTH:
            for found in _LONG_HEX.finditer(text, start, start + len(part)):
                if len(set(found[0])) >= 4 and not _is_hex_checksum(text, *found.span()):
                    yield found.span()
        start += len(part) + 1


@lru_cache(maxsize=4096)
def _may_hold_a_secret(run: str) -> bool:
    """Most runs are paths and long names, and the same ones come again and again."""
    if not _UNLIKE_WORDS.search(run):
        return False
    parts = {run, *(part for part in run.split("/") if len(part) >= MIN_LENGTH)}
    return any(map(_is_random, parts)) or bool(_LONG_HEX.search(run))


def _is_labelled_checksum(text: str, start: int) -> bool:
    before = text[max(0, start - 200) : start]
    label = _CHECKSUM_LABEL.search(before[-40:]) or (") = " in before[-4:] and _CHECKSUM_LABEL.search(before))
    return bool(label and not _SECRET_LABEL.search(label.string[: label.start()]))


def _is_hex_checksum(text: str, start: int, end: int) -> bool:
    if end - start not in _CHECKSUM_LENGTHS:
        return False
    before = text[max(0, start - 200) : start]
    is_listed = _FILE_NAME_AFTER.match(text, end) and not before.rstrip(" ").endswith(("=", ": "))
    return bool(is_listed or _BEFORE_HEX_CHECKSUM.search(before) or _is_labelled_checksum(text, start))


def _is_random(run: str) -> bool:
    """Random text switches case every two or three characters; names are mostly words."""
    parts = _SEPARATORS.split(_HASH_OR_UUID.sub("", run[:_LOOK_AT]))
    letters = "".join(parts)
    if len(letters) < MIN_LENGTH - 10 or letters.islower() or letters.isupper():
        return _is_single_case_key(run[:_LOOK_AT])
    plain = sum(_plain_length(part) for part in parts)
    return plain < len(letters) * _PLAIN_SHARE


def _is_single_case_key(run: str) -> bool:
    if not run.isalnum() or _HASH_OR_UUID.fullmatch(run.removeprefix("0x")):
        return False
    return len(re.findall(r"[A-Za-z][0-9]", run)) >= len(run) / 12


@lru_cache(maxsize=4096)
def _plain_length(part: str) -> float:
    """How many characters of one path or name segment read as words."""
    tokens = _TOKEN.findall(part)
    if len(tokens) <= 2 and len(part) <= 12 and part[1:] in (part[1:].lower(), part[1:].upper()):
        return len(part)
    total = 0.0
    for token in tokens:
        if len(token) >= 3 and (token.isdigit() or not _UNSPEAKABLE.search(token.lower())):
            total += len(token) if len(token) >= 4 and not token.isupper() else len(token) * 0.6
        elif token in ("To", "Of", "By", "Id", "In", "On", "Is", "Or", "At", "is", "on", "to"):
            total += 2
    return total


RULES = (
    Rule(
        rf"[A-Za-z0-9+/_-]{{{MIN_LENGTH}}}",
        # Wrapped base64 ends in a short line, which goes with the run before it.
        r"(?P<run>[A-Za-z0-9+/_-]++)(?:={1,2}|\n[ -]?[A-Za-z0-9+/]{2,39}={1,2}(?!\S))?",
        _secrets,
        examples=["use <alnum 64> for it", "<hex 64>", "SECRET_HASH=<hex 64>"],
        harmless=[
            "<hex 64>  dist/shop-1.0.tar.gz",
            "<hex 128> *shop.iso",
            "SHA256 (shop.tar.gz) = <hex 64>",
            "golang.org/x/text v0.14.0/go.mod h1:<alnum 43>=",
            "shop/token.py,sha256=<alnum 43>,1204",
            '"integrity": "sha512-<alnum 86>==",',
            'checksum = "<hex 64>"',
            "  checksum: 10c0/<hex 128>",
            '"contentHash": "<alnum 86>=="',
            "    --hash=sha256:<hex 64>",
            'url = "https://files.example.com/packages/ab/cd/<hex 60>/shop-1.0.tar.gz"',
            "Digest: sha256:<hex 64>",
            '"plug": {:hex, :plug, "1.15.3", "<hex 64>", [:mix], [], "hexpm", "<hex 64>"},',
        ],
    ),
)
