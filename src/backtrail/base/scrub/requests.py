"""Credentials in requests: headers, cookies and addresses."""

import re
from collections.abc import Iterator

from backtrail.base.scrub.engine import Rule
from backtrail.base.scrub.marks import Span
from backtrail.base.scrub.providers import unless_words
from backtrail.base.scrub.values import is_placeholder, looks_generated, looks_random, value_at

# From a header's name to its value: in a request, in JSON, or in a call that sets it.
_IS = r"""[\\"'\]]{0,3} {0,3}(?:=>|[:=,]) {0,3}\[?[bf]?[\\"'`]{0,3}"""
_SCHEME = r"(?:[A-Z]?[a-z]{2,15}|[A-Z]{1,8}|-){1,6}+\d?"
_USER = r"""://[^\s:/"'<>\[]{0,128}:"""


def unless_placeholder(match: re.Match[str]) -> Iterator[Span]:
    if not is_placeholder(match["secret"]):
        yield match.span("secret")


def _credentials(match: re.Match[str]) -> Iterator[Span]:
    value = value_at(match.string, match.end())
    if not value or is_placeholder(value.text):
        return
    if (match["scheme"] or "").lower() in ("bearer", "basic", "token"):
        is_secret = bool(re.match(r"[\w.~+/=|:-]{4}", value.text)) or looks_random(value.text)
    else:
        is_plain_key = re.fullmatch(r"[\w+/=:-]+", value.text) and looks_generated(value.text)
        is_secret = bool(is_plain_key) or looks_random(value.text)
    if is_secret:
        yield value.span


def _if_generated(match: re.Match[str]) -> Iterator[Span]:
    if looks_generated(match["secret"], at_least=12) and "." not in match["secret"]:
        yield match.span("secret")


_WEBHOOK = (
    r"(?:hooks\.slack\.com/\w{1,20}/|discord(?:app)?\.com/api/webhooks/|\.office(?:365)?\.com/webhook(?:b2)?/"
    r"|hooks\.zapier\.com/hooks/catch/|hc-ping\.com/|/open-apis/bot/v2/hook/|\.infura\.io/v3/"
    r"|\.alchemy\.com/v2/)"
)

RULES = (
    Rule(
        _WEBHOOK,
        rf"{_WEBHOOK}(?P<secret>[\w/@-]{{12,}})",
        examples=[
            "https://hooks.slack.com/services/T<upper 8>/B<upper 8>/<alnum 24>",
            "https://discord.com/api/webhooks/<digits 18>/<alnum 30>",
            "https://shop.webhook.office.com/webhookb2/<hex 8>@<hex 8>/IncomingWebhook/<hex 32>/<hex 8>",
        ],
    ),
    Rule(
        rf"(?i:authorization){_IS}",
        rf"(?i:authorization){_IS}(?:(?P<scheme>{_SCHEME}) +)?",
        _credentials,
        examples=[
            "Authorization: @@",
            "Authorization: ApiKey @@",
            "curl -H 'Authorization: SSWS @@' https://example.com",
            '{"Proxy-Authorization": "Basic @@"}',
            'req.Header.Set("Authorization", "Bot @@")',
            "Authorization: OAuth2 @@",
            "Authorization: DeepL-Auth-Key @@",
        ],
        harmless=["Authorization: required for every route", 'headers["Authorization"] = f"Bearer {token}"'],
    ),
    Rule(
        r"(?i)bearer {1,9}[\w.~+/=-]{8}",
        r"\b(?i:bearer) +(?P<secret>[\w.~+/=-]{8,})(?<!\.)",
        unless_words,
        examples=["send Bearer <alnum 24> with it"],
    ),
    Rule(
        rf"(?i:cookie){_IS}[\w.-]{{1,60}}=",
        rf"""(?i:cookie){_IS}[\w.-]{{1,60}}=(?P<secret>[^\n"']{{8,}})(?<!\\)""",
        lambda match: [] if re.match(r"(?i)cookie ?[=,] ?\w", match[0]) else unless_placeholder(match),
        examples=["Cookie: session=@@", '{"Cookie": "sessionid=@@"}', "Set-Cookie: sid=@@; HttpOnly"],
        harmless=["send(cookie, timeout=default_timeout)"],
    ),
    Rule(
        r"://[\w%-]{1,200}(?::|:x-oauth-basic)?@",
        r"://(?P<secret>[\w%-]+)",
        _if_generated,
        examples=[
            "git clone https://<hex 40>@github.com/shop/shop.git",
            "https://<alnum 20>:x-oauth-basic@host",
        ],
        harmless=["ssh://git@example.com/shop.git", "https://deployment-bot@example.com/shop.git"],
    ),
    Rule(
        rf"{_USER}[^\s@]{{0,256}}@",
        # `host:8080/path@x` is a port, not a password.
        rf"""{_USER}(?!\d{{2,5}}[/?#"',\s])(?P<secret>(?:(?!://|["'],)\S){{1,256}})(?=@[\w\[$])""",
        unless_placeholder,
        examples=["postgres://app:@@@db.internal:5432/shop", "redis://:@@@localhost"],
        harmless=["http://localhost:8080/users/@me", "postgres://app:${PASSWORD}@db/shop"],
    ),
    Rule(  # Go's addresses for MySQL
        r":[^\s:]{1,128}@(?:tcp|unix)\(",
        r":(?P<secret>\S{1,128}?)@(?:tcp|unix)\(",
        unless_placeholder,
        examples=["root:@@@tcp(127.0.0.1:3306)/shop"],
        harmless=["%s:%s@tcp(%s)/shop"],
    ),
)
