"""`KEY=value`, JSON, YAML and `--flag value` where the name says that the value is secret."""

import re
from collections.abc import Callable

_STEM = "pass(?:word|wd|phrase|code)?|pwd|secret|token|key|credentials?|auth|salt|pat|sig(?:nature)?"
_NAME_TAIL = r"(?:s|_?(?:base|value|b64|base64|prod|production|live|dev|test|staging|old|new|\d{1,2}))?"
_SEPARATOR = r"""\\?["']?\]?[ \t]{0,40}(?::=|=>|[:=])[ \t]{0,40}"""
_BARE_CHARACTER = r"""[^\s"'`\\]"""
# Only this much of a value is judged, which keeps a long run of `key=key=...` from taking quadratic time.
_BARE_LENGTH = 200
_BARE_REST = re.compile(f"{_BARE_CHARACTER}+")
_VALUE = (
    r"""(?:(?P<quote>\\?["']|`)(?P<quoted>(?:\\.|[^\n]){1,8000}?)(?P=quote)"""
    rf"""|["']?(?P<bare>{_BARE_CHARACTER}{{1,{_BARE_LENGTH}}}))"""
)

TRIGGER = rf"(?i)(?:{_STEM}){_NAME_TAIL}{_SEPARATOR.replace('{0,40}', '*')}\S"
# It starts at the stem, which is quick to find; the rest of the name is read backwards from there.
ASSIGNMENT = (
    rf"(?P<label>(?i:(?P<stem>{_STEM}){_NAME_TAIL})(?:: ?(?:str|string)(?= ?=))?(?P<separator>{_SEPARATOR}))"
    rf"""(?![=:>]|""|''){_VALUE}"""
)
FLAG_TRIGGER = r"--[\w-]*(?:password|token|secret|api-?key) "
FLAG = rf"(?P<label>--[\w-]{{0,40}}(?:password|token|secret|api-?key) +)(?![-<|]){_VALUE}"
BLOCK_TRIGGER = r"(?i)(?:password|secret|token|key): *[|>]"
BLOCK = (
    r"(?P<label>(?i:password|secret|token|(?:api|private|secret)_?key): *[|>][+-]? *\n(?P<indent> +))"
    r"\S[^\n]*(?:\n(?P=indent)[^\n]+)*"
)

_NAME_HEAD = re.compile(r"[\w.-]{0,60}$")
_NAME_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_SECRET_KEY_WORDS = "api access secret private signing sign encryption master auth license account client app"
_SECRET_KEY_KINDS = (*_SECRET_KEY_WORDS.split(), "session", "service", "admin", "hmac", "jwt", "subscription")
_PLAIN_KINDS = frozenset(
    {"public", "pub", "primary", "foreign", "sort", "partition", "cache", "max", "next", "page", "eos", "pad"}
)
_NOT_A_VALUE = re.compile(
    r"(?i:true|false|null|none|nil|undefined|yes|no|on|off|str|string|int|bool|boolean|number|bytes|any"
    r"|required|optional|include|omit|same-origin|read|write|bearer|basic|await|new|redacted)"
)
_PLACEHOLDER = re.compile(
    r"«redacted».*|\$[A-Za-z_][A-Z_\d]*|\$[a-z_]+|\$?[{(].*|<.*|%\w+%|%s|[*xX.…•]+|[\[|>]"
)
_CODE = re.compile(
    r"[A-Za-z_$][\w$]*(?:(?:\??\.|::|->)[A-Za-z_$][\w$]*)*[(\[<].*|[A-Za-z_]+(?:\??\.[A-Za-z_]+)+!?"
)
_IDENTIFIER = re.compile(r"[A-Za-z_-]+")
_FILE_OR_URL = re.compile(r"(?:~|\.{1,2})?/[\w.-]+/[\w./-]*|~/.*|\./.*|https?://.*")
# A comma or bracket ends a bare value only where code or data would go on.
_BARE_END = re.compile(r"[,;)}\]]+$|\)[.\[:]|[;&,](?=[\w.-]{1,40}[=:])")


def is_placeholder(value: str) -> bool:
    """`$TOKEN`, `<your key>` and `****` stand for a secret without being one."""
    return _PLACEHOLDER.fullmatch(value.strip("\"'")) is not None


def value_span(
    match: re.Match[str], is_secret: Callable[[re.Match[str], str], bool]
) -> tuple[int, int] | None:
    """Where the match's value stands, if it is a secret."""
    start, value = match.start("quoted" if match["quoted"] else "bare"), match["quoted"] or _bare_value(match)
    if not is_secret(match, value):
        return None
    rest = _BARE_REST.match(match.string, start) if match["bare"] and len(value) == _BARE_LENGTH else None
    return start, rest.end() if rest else start + len(value)


def _bare_value(match: re.Match[str]) -> str:
    bare: str = match["bare"]
    end = _BARE_END.search(bare)
    return bare[: end.start()] if end else bare


def is_secret_flag(match: re.Match[str], value: str) -> bool:
    is_next_word = match["bare"] and value.isalpha() and value.islower() and len(value) < 7
    return bool(value) and not is_next_word and not is_placeholder(value)


def is_secret_assignment(match: re.Match[str], value: str) -> bool:
    if not value or is_placeholder(value) or _NOT_A_VALUE.fullmatch(value) or _FILE_OR_URL.fullmatch(value):
        return False
    head_match = _NAME_HEAD.search(match.string[max(0, match.start() - 60) : match.start()])
    head, stem = head_match[0] if head_match else "", match["stem"]
    strength = _name_strength(head, stem)
    is_variable = stem.isupper() and match["separator"] == "="
    is_password = stem.lower().startswith(("pass", "pwd"))
    if strength == "none" or (value.isdigit() and not is_password and len(value) < 12):
        return False
    may_be_code = not is_variable or (match["bare"] and match["bare"].endswith(("(", "[", ")", "]")))
    if match["bare"] and may_be_code and _CODE.fullmatch(value):
        return False
    if strength == "weak":
        return _looks_generated(value, at_least=8 if is_variable and head else 16)
    if match["bare"] and not is_variable and _IDENTIFIER.fullmatch(value.rstrip(".")):
        return _is_literal_word(match, value, is_password=is_password)
    return is_password or is_variable or len(value) >= 6


def _name_strength(head: str, stem: str) -> str:
    """`strong` if the name alone marks a secret, `weak` if the value must look like one too."""
    words = [word.lower() for word in _NAME_WORD.findall(head)]
    before, lowered = words[-1] if words else "", stem.lower()
    starts_word = not head[-1:].isalpha() or (stem[0].isupper() and head[-1].islower())
    if before in _PLAIN_KINDS:
        return "none"
    if lowered in ("password", "passwd", "passphrase", "passcode", "secret", "token"):
        return "strong"
    if lowered == "key" and before.endswith(_SECRET_KEY_KINDS):
        return "strong"
    if not starts_word:
        return "none"
    if lowered in ("pass", "pwd"):
        return "strong" if head or lowered == "pwd" else "weak"
    return "weak" if head or lowered != "key" or stem.isupper() else "none"


def _looks_generated(value: str, at_least: int) -> bool:
    longest = max(re.split(r"[\s_.:/-]", value), key=len)
    has_digit = any(character.isdigit() for character in longest)
    return len(value) >= at_least and len(longest) >= 6 and has_digit and " " not in value


def _is_literal_word(match: re.Match[str], value: str, *, is_password: bool) -> bool:
    """Tell `password: swordfish` from `password=password,` and "the token: it expires"."""
    if re.fullmatch(rf"(?i)(?:\w*_|[a-z]*(?=(?-i:[A-Z])))?{match['stem']}", value):
        return False
    after = match.string[match.end() : match.end() + 3]
    ends_line = after[:1] in ("", "\n", '"', "'", "`", "\\") or after.lstrip(" ").startswith("#")
    if match["separator"] == "=":
        return not match["bare"][len(value) :].startswith((",", ")")) and (is_password or len(value) >= 6)
    if "=" in match["separator"] and "_" in value:  # `password = proxy_auth`
        return False
    return len(value) >= 20 or (ends_line and match["bare"] == value and (is_password or len(value) >= 8))
