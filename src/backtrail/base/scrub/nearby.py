"""Random-looking values close to a secret's name, in whatever syntax or language joins the two."""

import re
from collections.abc import Iterator

from backtrail.base.regexes import regex
from backtrail.base.scrub.engine import Rule
from backtrail.base.scrub.marks import Span
from backtrail.base.scrub.names import is_about_something_else
from backtrail.base.scrub.values import is_placeholder, looks_random, value_at

_SHORTEST = 12
_REACH, _REACH_IN_LINES = 120, 3
# Case and digits change faster than they do in words, or it is as long as a hex key.
_SIGN_OF_CHANCE = (
    r"[a-z][A-Z]{1,9}[a-z][A-Z0-9]|[A-Z][a-z][A-Z]{2}[a-z0-9]|[a-z][0-9]{1,9}[A-Z]|[A-Z][0-9]{1,9}[a-z]"
    r"|[0-9][a-z]{1,9}[A-Z][A-Za-z0-9]|[0-9][A-Z]{1,9}[a-z]{1,3}[A-Z0-9]|[a-z][A-Z]{1,9}[0-9]{1,9}[A-Z]|[a-z][A-Z]{7}"
    r"|[A-Za-z0-9][!#$%^&*][A-Za-z0-9]{1,9}[!#$%^&*][A-Za-z0-9]|\b[0-9a-f]{32}\b"
)
_SECRET_WORD = regex(
    r"pass(?:word|wd|phrase|wort)|secret(?!ar)|token(?![si])|credential|creds|api.?key|authoriz|auth\b|log.?in\b"
    r"|cookie|sessid|pw\b|salt\b|securestring|getconnection|identified by|appid|/hooks/\Z"
    r"|contraseña|senha|mot de passe|kennwort|wachtwoord|hasło|парол|токен|密码|密碼|密钥|パスワード|비밀번호"
    # These are common words, so they count only just before the value.
    r"""|(?:key(?: \d)?|sessionid|signing|mnemonic)[^\w,]{1,5}(?:[a-z]{1,2}#?["'])?\Z"""
    # Any program's short flag, once a user has been named.
    r"""|(?:-u|--user(?:name)?) \S+ (?:\S+ ){0,6}-[a-z]{1,2} ["']?\Z"""
)
_NAME_BELOW = regex(r"(?i)\W{0,20}(?:name|key)\W{1,4}[\w.-]{0,60}(?:password|secret|token|key)\b")
_BEFORE_VALUE = regex(r"""(?s).*(?:[^!-~]|["'`]|\\n|(?:[a-z]{2}|[A-Z]{4}|/[a-z])(?:[=:,>]+|/|\((?=\w)))""")
_OWN_LABEL = regex(r"""([\w.-]{1,40})\\?["']? ?[:=] ?\\?["']?\Z""")
_HEX_KEY = regex(r"[0-9a-f]{32}")
# An id with its kind in front, an address, a path, a file, a regular expression or a format.
_NOT_A_SECRET = regex(
    r"[a-z]{2,12}_[\w-]+|.*://.*|[~.]{0,2}/.*|.*[a-z]{3}(?:/|\.[a-z]{1,4}\b).*|.*(?:\\[dswx]|a-z|A-Z|%[sdY]).*"
    # A name in code, or a run so long that the rule for those has already taken it for a checksum.
    r"|.*(?:Key|Token|Secret|Password|\\u[0-9a-f]{3}|[\w+/-]{40}).*"
)

_PASSWORD = r"(?i:passw(?:or)?[dt]|passphrase)"
_IN_QUOTES = r"""(?<=["'])[^\s"'\\]{10,64}(?=["'](?:[\s,;.)\]}]|/?>|\Z))"""
_WORD_OR_STRING = regex(
    rf"{_IN_QUOTES}|(?<=[a-z]>)[^\s<]{{10,64}}(?=</)|(?<=\s)(?!\S{{0,40}}{_IN_QUOTES})\S{{10,64}}(?=\s|\Z)"
)
_RARE_IN_CODE = regex(r"""[!#$%^&*@~?+|]|[A-Za-z0-9][\\`'"<>;{}][A-Za-z0-9]|[)\]][A-Za-z0-9]""")
_READS_AS_CODE = regex(
    r"[a-z]{7}|[A-Z][a-z]{6}|[A-Z]{4}_|://|a-z|A-Z|0-9|\d\d:\d\d|%[sdvqwY].*%[sdvqwm]|\\[nt].*\\[nt]|\\[ux]\d"
)


def _passwords_with_symbols(match: re.Match[str]) -> Iterator[Span]:
    """These change case too seldom to be found by that, so the search starts from the word before them."""
    text, at = match.string, match.end()
    reach = len("\n".join(text[at : at + _REACH].split("\n")[:_REACH_IN_LINES]))
    for word in _WORD_OR_STRING.finditer(text, at, at + reach + _REACH):
        start, end = word.span()
        start += text[start - 1 : start + 1] in ("\n+", "\n-")  # a diff's sign
        value = text[start:end]
        if start > at + reach:
            return
        is_outside_code = text.endswith(" is ", at, start) or _RARE_IN_CODE.search(value)
        if is_outside_code and not _READS_AS_CODE.search(value) and looks_random(value):
            yield start, end


def _secret(match: re.Match[str]) -> Iterator[Span]:
    text, at = match.string, match.start()
    before = "\n".join(text[max(0, at - _REACH) : at].split("\n")[-_REACH_IN_LINES:])
    lead = _BEFORE_VALUE.match(before)
    before, start = (lead[0], at - len(before) + lead.end()) if lead else ("", at - len(before))
    if not _SECRET_WORD.search(before.lower()) and not _is_named_below(text, before, at):
        return
    start += text[start - 1 : start + 1] in ("\n+", "\n-")  # a diff's sign
    value = value_at(text, start)
    if not value or value.span[1] <= at or len(value.text) < _SHORTEST or is_placeholder(value.text):
        return
    if (label := _OWN_LABEL.search(before[-48:])) and is_about_something_else(label[1]):
        return
    if _HEX_KEY.fullmatch(value.text):
        is_secret = not text.startswith("  ", value.span[1])  # as md5sum lists files
    else:
        is_secret = looks_random(value.text) and not _NOT_A_SECRET.fullmatch(value.text)
    if is_secret:
        yield value.span


def _is_named_below(text: str, before: str, at: int) -> bool:
    """In a pair whose `value` comes first."""
    return "value" in before[-10:].lower() and bool(
        _NAME_BELOW.match(text[at : at + 2 * _REACH].partition("\n")[2])
    )


PASSWORD_RULE = Rule(
    _PASSWORD,
    _PASSWORD,
    _passwords_with_symbols,
    examples=[
        "The admin password for staging is <alnum 7>#(<alnum 7>!",
        '<input type="password" value="?<alnum 7>+<alnum 7>">',
    ],
    harmless=[
        'if password != "" && !isURLSafe(password) {',
        "The password is base64(user:pass) in that header",
        "if password is self._prev_pw2:",
        "password policy: ^(?=.*[A-Z])(?=.*[0-9]).{8,}$",
    ],
)

RULES = (
    Rule(
        _SIGN_OF_CHANCE,
        r"[A-Za-z0-9]++",
        _secret,
        examples=[
            "The admin password for staging is @@",
            "### Password\n@@",
            "Temporary password generated for root@localhost: @@",
            "Login: admin / @@",
            "密码：@@",
            "Contraseña: @@",
            "password: !!str @@",
            'api_key <- "@@"',
            'const key = process.env.API_KEY ?? "@@"',
            'requests.get(url, auth=("admin", "@@"))',
            'server.login("me@example.com", "@@")',
            'cookies = {"sessionid": "@@"}',
            'variable "db_password" {\n  default = "@@"\n}',
            "- value: @@\n  name: DB_PASSWORD",
            "<key>API_KEY</key>\n<string>@@</string>",
            '<input type="password" value="@@">',
            "aws ssm put-parameter --name /db/password --value @@",
            '["docker", "login", "-u", "shop", "-p", "@@"]',
            "mssql-cli -U sa -P @@",
            "CREATE USER shop IDENTIFIED BY @@;",
            "define('SECURE_AUTH_SALT', '@@');",
            "https://example.com/maps?key=@@",
            "https://example.com/weather?q=Oslo&appid=<hex 32>",
        ],
        harmless=[
            "The token was refused in request req_<alnum 24>",
            '{"token_type": "bearer", "requestId": "<alnum 20>"}',
            "login failed, see /tmp/run.<alnum 12>/out.log",
            "token = decodeBase64URLToUTF8String(raw)",
            "shop/auth.py,sha256=<alnum 43>,1204\nshop/cart.py,sha256=<alnum 43>,99",
            "<hex 32>  auth.py\n<hex 32>  cart.py",
            "if isinstance(key, (MLDSA44Ed25519PrivateKey, MLKEM768PublicKey)):",
            'secret_file_md5: "<hex 32>"',
        ],
    ),
)
