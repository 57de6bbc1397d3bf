"""How surely a name, such as `DB_PASSWORD` or `cache_key`, says that its value is secret."""

import re
from functools import lru_cache
from typing import Literal, NamedTuple

from backtrail.base.regexes import regex

_MAIN_STEMS = "pass(?:word|wd|phrase|code)?|pwd|secret|token|key"
# A name, from the word that makes it interesting to its end. It is quick to find; the rest is read backwards.
NAME = (
    rf"(?:(?i:(?:{_MAIN_STEMS})s?)\d{{0,3}}(?:(?:[_.-]|[A-Z][a-z])[\w.-]{{0,40}})?"
    r"|(?i:credentials?|creds|auth|salt|_pat|_pw|psk|sig(?:nature)?)(?:_?\d{1,2})?)"
)

_HEAD = regex(r"(?:[A-Za-z]{1,20} )?[\w.-]{0,60}\Z", re.ASCII)
_WORD = regex(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_STRONG = regex(r"(?:pass(?:word|wd|phrase|code)|secret|token)s?$")
_SECRET_KEY = regex(
    r"(?:api|access|secret|private|sign(?:ing)?|encryption|master|auth|licen[cs]e|account|client|app|session"
    r"|service|admin|hmac|jwt|subscription|shared|deploy|consumer)keys?$"
)
_WEAK = regex(r"keys?|credentials?|creds|auth|salt|pat|psk|sig|signature")
_PLAIN = regex(r"(?:pub(?:lic)?|primary|foreign|sort|partition|cache)keys?|(?:max|next|page|eos|pad)tokens?")
# Last words that leave a name's meaning as it is, and those that make it something about the secret.
_SAME = regex("base|value|b|prod|production|live|dev|test|staging|old|new")
_ABOUT = regex(
    r"(?:file(?:name)?|path|dir|url|uri|endpoint|type|kind|name|id|arn|ref|len(?:gth)?|size|count|limit|ttl"
    r"|timeout|expir\w+|at|field|header|prefix|suffix|env|var|regex|re|pattern|policy|format|mode|method|label"
    r"|prompt|error|message|algorithm|version|index|usage|code|hash|digest|sha|fingerprint|address|char|py|js"
    r"|tsx?|jsx|go|rs|rb|md|json|ya?ml|txt|pem|java|html|command|cmd|required|enabled|provider|class)s?"
)


class Name(NamedTuple):
    """A `strong` name alone marks a secret. Under a `weak` one, the value must look like one too."""

    strength: Literal["strong", "weak"]
    stem: str
    is_password: bool
    is_upper: bool
    has_suffix: bool


def is_about_something_else(name: str) -> bool:
    """Whether its last word, as in `request_id` or `tokenHash`, says that the value is no secret."""
    words = _WORD.findall(name)
    return bool(words and _ABOUT.fullmatch(words[-1].lower()))


def name_at(text: str, start: int, end: int) -> Name | None:
    """`start` and `end` are those of a match of `NAME`. None if the name marks no secret."""
    head = _HEAD.search(text[max(0, start - 60) : start].rpartition("\n")[2])
    return _judge((head[0] if head else "") + text[start : min(end, start + 120)])


@lru_cache(maxsize=4096)
def _judge(label: str) -> Name | None:
    """`label` is a name, perhaps after one other word, as in "API key"."""
    earlier, _, name = label.rpartition(" ")
    words = [word.lower() for word in _WORD.findall(name)]
    for place in reversed(range(len(words))):
        word, suffix = words[place], words[place + 1 :]
        pair = (words[place - 1] if place else earlier.lower()) + word
        is_password = bool(re.search(r"pass(?:word|wd|phrase|code)?s?$|^pwd?$", word))
        if (place and _PLAIN.fullmatch(pair)) or (suffix and _ABOUT.fullmatch(suffix[-1])):
            # Azure calls its secrets primary keys.
            return Name("weak", word, False, True, False) if name.endswith("PRIMARY_KEY") else None
        if _STRONG.search(word) or _SECRET_KEY.search(word) or (word == "pwd"):
            is_strong = True
        elif word in ("key", "keys") and _SECRET_KEY.search(pair):
            is_strong = bool(place) or earlier.lower() in ("api", "secret", "access", "license", "licence")
        elif word in ("pass", "pw") or word in ("sshpass", "dbpass", "requirepass", "storepass", "keypass"):
            is_strong = bool(place) or len(word) > 4
        elif _WEAK.fullmatch(word) and (place or not word.startswith("key") or name.isupper()):
            is_strong = False
        else:
            continue
        has_suffix = not all(map(_SAME.fullmatch, suffix))
        return Name("strong" if is_strong else "weak", word, is_password, name.isupper(), has_suffix)
    return None
