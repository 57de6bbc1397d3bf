"""Values under a name that says they are secret: in settings, code, structured data and prose."""

import re
from collections.abc import Callable, Iterable, Iterator

from backtrail.base.regexes import regex
from backtrail.base.scrub.engine import Locate, Rule
from backtrail.base.scrub.marks import Span
from backtrail.base.scrub.names import NAME, Name, name_at
from backtrail.base.scrub.values import Value, is_placeholder, looks_generated, looks_random, value_at

_QUOTE = r"""\\?["']"""
_SPACE = r"[ \t]{0,40}"
# On to the next line, past a diff's sign.
_BREAK = rf"{_SPACE}(?:(?:\n|\\n)[+-]?{_SPACE})?"
_CLOSE = rf"(?:{_QUOTE}\]?|\]|`|\*\*?|__)?(?: \([\w -]{{1,20}}\))?"
_TYPE = (
    r"(?:(?:\[\d{0,3}\]|:? {0,2}(?:&?(?:'static )?[sS]tr(?:ing)?(?:\?| \| None)?|bytes|SecretStr"
    r"|(?:Final|Optional)(?:\[str\])?)) {0,2}=)"
)
_ASSIGNS = rf"{_CLOSE}(?:{_TYPE}|{_SPACE}(?::=|=>|\?=|[:=]))"
_WRAPPER = r"""(?:(?:SecretStr|Some|String::from|Secret(?:::new)?|\[\]byte|Buffer\.from)\((?=b?["']))?"""
_SAYS = r"""(?:\(|(?:\*\*|`)? {1,40}\| {1,40}| (?:is now|is|was|to):? |[ \t]{1,40})"""
_NEXT_LINE = regex(r"[(\[\\]?[ \t]{0,40}(?:\n[+-]?[ \t]{0,80}(?:```\w{0,12})?){1,3}(?:- )?")

_NOT_A_VALUE = regex(
    r"(?i:true|false|null|none|nil|undefined|yes|no|on|off|str|string|int|bool|boolean|number|bytes|any"
    r"|required|optional|include|omit|same-origin|read|write|bearer|basic|await|new|redacted|[bu])"
    r"|(?:npm:|workspace:)?[\^~<>=v]{0,2} ?\d+\.(?:\d+|[x*])(?:[.,+ -][\w.,*|<>=^~ ()@/+-]*)?"  # a version
    r"|.*(?:\[\^?(?:a-z|A-Z|0-9|\\[wWdsS])|a-z\]|A-Za-z|a-zA-Z|\\u[0-9a-f]{3}.-\\u).*"  # a regular expression
    r"|(?:~|\.{1,2})?/[\w.-]+/[\w./-]*|~/[\w./-]*|\./[\w./-]*|https?://.*"
)
_CODE = regex(
    r"[&*!\[-]?[A-Za-z_$][\w$]*(?:(?:\??\.|::|->)[A-Za-z_$][\w$]*)*[(\[<{].*"
    r"|[&*!]?[A-Za-z_]+(?:(?:\??\.|::|->)[A-Za-z_]+)+!?|[\[(].*|[\"'`\\]+"
)
_SIMPLE_CODE = regex(r"[\w.]+(?:\(|\[\w*\]|\(\w*\))[,:;)]*")
_BEGINS_AS_CODE = regex(r"(?:[a-z_]{4,40}\d*|[A-Z]{2,20}_[A-Z_]{1,40})(?:\.[A-Za-z_]{2}|[(\[;])")
_LABELS_A_NAME = regex(r"""(?i)(?:name|key)\\?["']? ?[:=>] ?\\?["']?[\w.-]*\Z""")
_IDENTIFIER = regex(r"[A-Za-z_-]+\.?")

Judge = Callable[[Name, Value, str], bool]


def _is_assigned_secret(name: Name, value: Value, separator: str) -> bool:
    text, is_variable = value.text, name.is_upper and separator == "="
    if not value.is_quoted and text[0] in "=>:" and not looks_random(text):  # part of an operator
        return False
    if text.isdigit() and len(text) < (4 if name.is_password and not name.has_suffix else 12):
        return False
    if not value.is_quoted and _is_code(value, is_variable=is_variable):
        return False
    is_doubtful = name.has_suffix or name.strength == "weak"
    if is_doubtful and not value.is_quoted and _BEGINS_AS_CODE.match(text):
        return False
    if name.has_suffix:
        is_setting = is_variable and name.strength == "strong"
        return (is_setting and name.is_password and len(text) >= 8) or _is_generated(
            name, value, at_least=8 if name.strength == "strong" else 16
        )
    if name.strength == "weak":
        return looks_generated(text, at_least=8 if is_variable and name.stem != "sig" else 16)
    if value.prefix.lower().strip("bu"):  # a template or a regular expression, as a rule
        return _is_generated(name, value)
    if not value.is_quoted and not is_variable and _IDENTIFIER.fullmatch(text) and not looks_random(text):
        return _is_literal_word(name, value, separator)
    return name.is_password or is_variable or len(text) >= 6


def _is_code(value: Value, *, is_variable: bool) -> bool:
    word = value.text + value.after
    if is_variable and not word.endswith(("(", "[", ")", "]", "),", ");")):
        return False
    if _SIMPLE_CODE.fullmatch(word):
        return not any(map(looks_random, re.findall(r"[(\[]([A-Za-z0-9]+)", word)))
    if not _CODE.fullmatch(value.text) or looks_random(word):
        return False
    # Code that ends a line has closed its brackets, or has just opened one.
    is_left_open = len(re.findall(r"[(\[<{]", word)) > len(re.findall(r"[)\]>}]", word))
    return not (value.ends_line and is_left_open and word[-1].isalnum() and looks_generated(word))


def _is_literal_word(name: Name, value: Value, separator: str) -> bool:
    """Tell `password: swordfish` from `password=password,` and "the token: it expires"."""
    text = value.text
    if re.fullmatch(rf"(?i)(?:\w*_|[a-z]*(?=(?-i:[A-Z])))?(?:{name.stem}|key|token|password|secret)", text):
        return False
    if separator == "=":
        return not value.after.startswith((",", ")")) and (name.is_password or len(text) >= 6)
    if "=" in separator and "_" in text:  # `password = proxy_auth`
        return False
    is_last = value.ends_line or value.after.startswith(('"', "'", "`", "\\"))
    return len(text) >= 20 or (is_last and (name.is_password or len(text) >= 8))


def _is_generated(name: Name, value: Value, _: str = "", *, at_least: int = 8) -> bool:
    """For places where words and code stand far more often than secrets do."""
    text = value.text.rstrip(".?!:")
    if len(value.text) < (at_least if name.strength == "strong" else 16):
        return False
    if re.fullmatch(r"[\w-]+", text) and re.search(r"[A-Za-z]", text) and not text.startswith("0x"):
        is_chosen = name.is_password and "_" not in text and "-" not in text
        is_single_case = len(text) >= 20 and len(re.findall(r"[A-Za-z]\d", text)) >= 3
        if (is_chosen or is_single_case) and looks_generated(text):
            return True
    is_word = text.isalpha() and text[1:].islower()
    return not is_word and looks_random(value.text)


def _is_any_value(name: Name, value: Value, _: str) -> bool:
    """For places that hold only data."""
    return (name.strength == "strong" and not name.has_suffix) or _is_generated(name, value)


def _is_spoken_secret(name: Name, value: Value, separator: str) -> bool:
    is_code = not value.is_quoted and (separator == "(" or _is_code(value, is_variable=False))
    return name.strength == "strong" and not is_code and _is_generated(name, value)


def _named(judge: Judge) -> Locate:
    def locate(match: re.Match[str]) -> Iterator[Span]:
        text = match.string
        if not (name := name_at(text, *match.span("name"))):
            return
        below = _NEXT_LINE.match(text, match.end())
        value = value_at(text, below.end() if below else match.end())
        if not value or is_placeholder(value.text) or _NOT_A_VALUE.fullmatch(value.text):
            return
        if below:
            is_alone = value.ends_line and not value.text.endswith(":")
            is_secret = is_alone and _is_spoken_secret(name, value, "")
        else:
            is_secret = judge(name, value, text[match.end("name") : match.end()])
        if is_secret:
            yield value.span

    return locate


def _in_pair(match: re.Match[str]) -> Iterable[Span]:
    is_pair = _LABELS_A_NAME.search(match.string[max(0, match.start() - 80) : match.start()])
    return _named(_is_any_value)(match) if is_pair else ()


def _in_element(match: re.Match[str]) -> Iterator[Span]:
    name, text = name_at(match.string, *match.span("name")), match["secret"]
    if name and not is_placeholder(text) and not _NOT_A_VALUE.fullmatch(text):
        value = Value(text, match.span("secret"), is_quoted=True)
        if _is_any_value(name, value, "") if name.is_password else _is_generated(name, value):
            yield value.span


def _after(label: str, rest: str, locate: Locate, examples: list[str], harmless: list[str]) -> Rule:
    """A rule for a name and a `label`. `rest` leads from there to the value."""
    pattern = f"(?P<name>{NAME}){label}{rest}"
    return Rule(NAME + label, pattern, locate, examples=examples, harmless=harmless)


_BLOCK = r"(?i:password|secret|token|(?:api|private|secret)_?key): {0,9}[|>][+-]? {0,9}\n"

RULES = (
    Rule(
        _BLOCK,
        rf"{_BLOCK}[+-]?(?P<indent> ++)(?P<secret>\S[^\n]*+(?:\n[+-]?(?=[ ]*+\S)(?P=indent)[^\n]++)*+)",
        examples=["private_key: |\n  @@\nport: 1", "password: >-\n    @@"],
    ),
    _after(
        rf"(?:{_QUOTE}|</\w{{1,12}}>)?,?{_BREAK}(?:{_QUOTE}|<)?(?:Parameter)?[vV]alue(?:{_QUOTE})?{_SPACE}[:=>]",
        _SPACE,
        _in_pair,
        [
            "env:\n  - name: DB_PASSWORD\n    value: @@",
            '- name: API_TOKEN\n  value: "@@"',
            '{"name": "CLIENT_SECRET", "value": "@@"}',
            '{\n  "key": "apiKey",\n  "value": "@@"\n}',
            '<add key="ClearTextPassword" value="@@" />',
            "<name>fs.s3a.secret.key</name>\n<value>@@</value>",
            "ParameterKey=DBPassword,ParameterValue=@@",
        ],
        [
            "- name: DB_PASSWORD\n  valueFrom:\n    secretKeyRef:",
            "- name: TOKEN_TTL\n  value: one-hour",
            "token, value = parse(value)",
        ],
    ),
    Rule(
        rf"""{NAME}["']?>""",
        rf"""(?P<name>{NAME})["']?>(?:<!\[CDATA\[)?(?P<secret>[^\s<][^\n<]{{0,400}}?)(?=(?:\]\]>)?</)""",
        _in_element,
        examples=["<password>@@</password>", "<ApiKey>@@</ApiKey>", '<entry key="db.password">@@</entry>'],
        harmless=["<password>${env.PASSWORD}</password>", '<span class="token">return</span>'],
    ),
    _after(
        _ASSIGNS,
        rf"""(?!""[\s,)]|''[\s,)])(?:\*\*(?=\s)|__(?=\s))?{_SPACE}{_WRAPPER}""",
        _named(_is_assigned_secret),
        [
            "DB_PASSWORD=@@",
            "export DB_PRIMARY_PASSWORD=@@ && make",
            "CACHE_PASSWORD=@@",
            "NEXT_SECRET=@@",
            "DB_PASSWORD_READONLY=@@",
            "API_KEY_OPENWEATHER=@@",
            "db:\n  password: @@\n  port: 5432",
            "password: Xy7(<alnum 12>",
            "DB_PASSWORD={<alnum 12>",
            "secret: {@@}",
            "password: ab(@@)",
            'let token = r#"@@"#;',
            '{"apiKeyStaging": "@@", "user": "admin"}',
            'SECRET_KEY = b"@@"',
            'let token: &str = "@@";',
            'password = SecretStr("@@")',
            'char password[] = "@@";',
            'api_key: str | None = "@@"',
            "API Key: @@",
            "**Password:** @@",
            "- **Client secret**: `@@`",
            "Access token (staging): @@",
            "password:\n  @@",
            'SECRET_KEY = (\n    "@@"\n)',
            "Your API key:\n\n```\n@@\n```",
            "Server=db;Password=@@;Database=shop",
        ],
        [
            "token = get_token(user)",
            'token.content = EM_DASH_RE.sub("\\1\\u2014", text)',
            'password: bytes = b""',
            '{"input_tokens":18738,"cache":{"short_input_tokens":0},"kind":"usage_5m"}',
            "tokenAuth := &transport.TokenAuth{Token: raw}",
            'printf("password=%s\\n", password)',
            'if token=="auto" or token::KIND:',
            "signing_keys: list[PyJWK]",
            'TOKEN = r"[A-Za-z0-9]+"',
            "decode(ids, skip_special_tokens=True)[0]",
            "password_file: /run/secrets/db",
            '"js-tokens": "^4.0.0",',
            "if not password:\n    raise ValueError",
            "src/token.py:120:def read_token2(stream):",
            'token = f"{prefix}-{number}"',
            "cache_key = 'rates-2026-03-01-eur'",
            "TOKEN_URL=https://example.com/oauth2/token",
        ],
    ),
    _after(
        rf"{_QUOTE}(?:\]|\))? {{0,2}}(?:,|\|\||\?\?|or) {{0,2}}",
        r"""(?:default=)?(?=b?\\?["'])""",
        _named(_is_spoken_secret),
        [
            "define('DB_PASSWORD', '@@');",
            'os.environ.get("API_TOKEN", "@@")',
            'props.setProperty("password", "@@")',
            'headers.set("X-Api-Key", "@@")',
        ],
        ['fields = ["password", "email"]', 'kinds = ("token", "utf8mb4")'],
    ),
    Rule(
        # The value has a digit, a symbol or a capital inside it, which few words do.
        rf"(?i:[\w.-]pass|pass(?:word|wd|phrase)|secret|token|key){_SAYS}"
        r"[^\s=:][a-z]{0,40}[!-+/-9;-@A-^{-~]",
        rf"(?P<name>[\w.-][A-Za-z]+){_SAYS}",
        _named(_is_spoken_secret),
        examples=[
            "The password is @@",
            "my API key is `@@`",
            "| Password | @@ |",
            "ENV DB_PASSWORD @@",
            "aws configure set aws_secret_access_key @@",
            "requirepass @@",
            'client.setPassword("@@");',
        ],
        harmless=[
            "Token   string\\n27\\t\\tUser string",
            "The token is base64-encoded.",
            "read_token(stream2)",
        ],
    ),
)
