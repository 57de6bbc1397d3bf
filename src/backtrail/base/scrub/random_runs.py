"""Long base64 and hex runs, told apart from paths, identifiers, UUIDs and commit hashes."""

import re

from backtrail.base.scrub.cleaner import REDACTED

MIN_LENGTH = 40
TRIGGER = rf"[A-Za-z0-9+/_-]{{{MIN_LENGTH}}}"
# Wrapped base64 ends in a short line, which goes with the run before it.
RUN = (
    rf"(?<![A-Za-z0-9+/_-])(?P<run>[A-Za-z0-9+/_-]{{{MIN_LENGTH},}}+)"
    r"(?P<end>={1,2}|\n[A-Za-z0-9+/]{2,39}={1,2}(?!\S))?"
)

# Forty digits are a commit hash; anything longer is taken for a key.
_LONG_HEX = re.compile(r"(?<![0-9A-Za-z])(?:0x)?[0-9a-fA-F]{41,}+(?![0-9A-Za-z])")
_DIGEST_LABEL = re.compile(r"(?i)(?:sha-?256[:=@-]? ?|commit |(?<![\w:/])/[\w./-]*/)$")
_HASH_OR_UUID = re.compile(r"(?<![0-9A-Za-z])[0-9a-fA-F]{4,}+(?![0-9A-Za-z])")
_TOKEN = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+")
_UNSPEAKABLE = re.compile(r"[^aeiouy]{5}|^[^aeiouy]+$|q(?![ul]|$)|j[^aeious]|[^aeiounrt]z[^aeiouyz]")
_SEPARATORS = re.compile(r"[/_-]")
_LOOK_AT = 2000
_PLAIN_SHARE = 0.62


def redact_run(match: re.Match[str]) -> str:
    run = match["run"]
    if _is_random(run):
        return REDACTED
    parts = [REDACTED if len(part) >= MIN_LENGTH and _is_random(part) else part for part in run.split("/")]
    before = match.string[max(0, match.start() - 200) : match.start()]

    def redact_hex(found: re.Match[str]) -> str:
        context = (before + found.string[: found.start()][-200:])[-200:]
        is_digest = len(found[0]) == 64 and _DIGEST_LABEL.search(context)
        return found[0] if is_digest or len(set(found[0])) < 4 else REDACTED

    return _LONG_HEX.sub(redact_hex, "/".join(parts)) + (match["end"] or "")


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
