"""Secrets that show what they are: private key blocks, and keys in a provider's own format."""

import re
from collections.abc import Iterator, Sequence

from backtrail.base.regexes import regex
from backtrail.base.scrub.engine import Rule
from backtrail.base.scrub.marks import Span

_HEX, _ALNUM, _URL_SAFE = "[0-9a-fA-F]", "[A-Za-z0-9]", r"[\w-]"
# A key may follow an escaped newline or a URL escape, but not the rest of a word.
_START = r"(?:(?<![A-Za-z0-9])(?<!sha256=)|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))"
_WORDS = regex(r"[A-Za-z][a-z]{0,15}(?:[-_./][a-z]{1,15}\d{0,2})*\.?|[A-Z]+(?:[-_][A-Z]{1,15})+")

_BEGIN = r"-{4,5} ?BEGIN [A-Z0-9 ]{0,40}PRIVATE KEY(?: BLOCK)? ?-{4,5}"
_END = r"-{4,5} ?END [A-Z0-9 ]{0,40}PRIVATE KEY(?: BLOCK)? ?-{4,5}"
_KEY_LINE = r"(?:[A-Za-z0-9+/=]{16,}|(?:Proc-Type|DEK-Info|Version|Comment):[^\n\\]*)"


def unless_words(match: re.Match[str]) -> Iterator[Span]:
    """`sk-learn-pipeline-helpers` and "Bearer authentication" are words, not keys."""
    if not _WORDS.fullmatch(match["secret"]):
        yield match.span("secret")


def _key(prefix: str, alphabet: str, least: int, *examples: str, rest: str = "") -> Rule:
    pattern = f"{_START}(?P<secret>(?:{prefix}){alphabet}{{{least},}}{rest})"
    return Rule(f"(?:{prefix}){alphabet}{{6}}", pattern, unless_words, examples=examples)


def _around(head: str, middle: str, tail: str, examples: list[str], harmless: Sequence[str] = ()) -> Rule:
    """A key that is found by its `middle`, since its `head` is like too much other text."""

    def locate(match: re.Match[str]) -> Iterator[Span]:
        at = match.start()
        if found := re.compile(rf"{head}\Z", re.ASCII).search(match.string, max(0, at - 40), at):
            yield found.start(), match.end()

    return Rule(middle, middle + tail, locate, examples=examples, harmless=harmless)


def _with_dots(match: re.Match[str]) -> Iterator[Span]:
    if match["parts"]:
        yield match.span()


RULES = (
    # A block that was cut short loses the lines that it does have.
    Rule(
        _BEGIN,
        rf"(?P<secret>{_BEGIN}(?:(?:(?!BEGIN )[\s\S]){{0,16000}}?{_END}"
        rf"|(?:(?:\n[+-]?|\s|\\[nr])++{_KEY_LINE})*+))",
        examples=[
            "-----BEGIN EC PRIVATE " + "KEY-----\n<alnum 64>\n<alnum 30>\n-----END EC PRIVATE KEY-----"
        ],
    ),
    _key("sk-", _URL_SAFE, 16, "sk-ant-api03-<alnum 90>", "sk-proj-<alnum 31>"),
    _key("[sr]k_(?:live|test|prod)_|whsec_", _ALNUM, 16, "sk_live_<alnum 24>", "whsec_<alnum 32>"),
    _key("gsk_|hf_|r8_|npm_|pnu_|do[opr]_v1_|sm_[aps]at_", _ALNUM, 16, "hf_<alnum 34>", "dop_v1_<hex 64>"),
    _key("shp(?:at|ca|pa|ss)_|sq[upa]_|rubygems_|shippo_(?:live|test)_", _ALNUM, 32, "shppa_<hex 32>"),
    _key(
        "xai-|pplx-|nvapi-|tvly-|pypi-|lin_api_|ntn_|sbp_|sb_secret_|GOCSPX-|AGE-SECRET-KEY-|dckr_[op]at_|nfp_"
        "|pscale_(?:tkn|pw|oauth)_|sntry[su]_|gl(?:sa|c)_|sgp_|lsv2_|pcsk_|figd_|tskey-|CFPAT-|xkeysib-|p8e-"
        "|FLWSECK[-_]|HRKU-|pat-(?:na|eu)1-|amzn\\.mws\\.|tfp_|bkua_|CCIPAT_|fo1_|rnd_|sha256~",
        _URL_SAFE,
        24,
        "dckr_pat_<alnum 27>",
        "pscale_pw_<alnum 40>",
        "glsa_<alnum 32>_<hex 8>",
        "tskey-auth-<alnum 12>-<alnum 24>",
        "sha256~<alnum 43>",
    ),
    _key(
        "AIza|AQVN|ATATT3|ATBB|AKCp", _URL_SAFE, 28, "AIza<alnum 35>", "ATBB<alnum 32>", rest=r"(?:=\w{8})?"
    ),
    _key(
        r"dt0c01\.|sk\.eyJ|ya29\.|SG\.|hv[sb]\.|dp\.(?:pt|sa|ct|st\.\w{1,20})\.",
        _URL_SAFE,
        20,
        "SG.<alnum 22>.<alnum 43>",
        "dp.pt.<alnum 43>",
        rest=r"(?:\.[\w-]{20,})*",
    ),
    _key("sq0(?:atp|csp)-", _URL_SAFE, 22, "sq0atp-<alnum 22>"),
    _key("gh[pousr]_|github_pat_", r"\w", 20, "ghp_<alnum 36>"),
    _key(
        "gl(?:pat|dt|rtr?|cbt|ptt|ft|ffct|oas|soat|imt|agent)-|GR1348941",
        _URL_SAFE,
        16,
        "glrt-<alnum 20>",
        "GR1348941<alnum 20>",
        rest=r"(?:\.[\w-]+)*",
    ),
    _key(r"xox[a-z](?:\.xox[a-z])?-|xapp-", "[A-Za-z0-9-]", 10, "xoxb-<digits 12>-<alnum 24>"),
    _key("AKIA|ASIA|ABIA|ACCA", "[A-Z0-9]", 16, "AKIA<upper 16>", rest="(?![a-z])"),
    _key("LTAI|NR(?:AK|II|JS|AA|IQ)-", _URL_SAFE, 19, "NRAK-<upper 27>", "NRJS-<hex 19>", "LTAI<alnum 20>"),
    _key(
        "dapi|SK|pul-|key-|fc-", _HEX, 32, "dapi<hex 32>-2", "SK<hex 32>", "pul-<hex 40>", rest=r"(?:-\d)?\b"
    ),
    _key("AC", _HEX, 32, "AC<hex 32>:<hex 32>", rest=f":{_HEX}{{32}}"),
    _key("cio|ico-", _ALNUM, 32, "cio<alnum 32>", "ico-<alnum 32>"),
    _key(r"re_[A-Za-z0-9]{8}_", _ALNUM, 24, "re_<alnum 8>_<alnum 24>"),
    _key(r"access_token\$production\$", r"[\w$]", 40, "access_token$production$<alnum 16>$<hex 32>"),
    _key("npg_", _ALNUM, 12, "npg_<alnum 12>"),
    _key("PMAK-", "[0-9a-fA-F-]", 50, "PMAK-<hex 24>-<hex 34>"),
    _key("A3-", "[A-Z0-9-]", 36, "A3-<upper 6>-<upper 11>-<upper 5>-<upper 5>-<upper 5>"),
    # It takes in the whole run, dots or not, so that no part of that is read twice.
    Rule(
        r"eyJ[\w-]{8}",
        rf"{_START}eyJ[\w-]++(?P<parts>\.[\w-]{{2,}}+(?:\.[\w-]*+){{1,3}}(?<!\.))?",
        _with_dots,
        examples=["eyJ<alnum 17>.eyJ<alnum 20>.<alnum 43>"],
    ),
    _around(  # Telegram
        r"\d{6,16}",
        r":A[\w-]{6}",
        r"[\w-]{28}(?![\w-])",
        ["<digits 10>:AA<alnum 33>", "https://api.telegram.org/bot<digits 9>:AA<alnum 33>/getMe"],
    ),
    _around(  # Discord
        r"\b[MNO](?=[\w-]*(?:\d|[A-Z]{2}))[\w-]{22,27}",
        r"\.[\w-]{6}\.[\w-]",
        r"[\w-]{26,}",
        ["MT<alnum 21>4.G<alnum 5>.<alnum 37>7"],
        ["NotificationCenterDelegate.shared.registerForRemoteNotifications"],
    ),
    _around(r"[\w~.]{3}\d", "Q~", r"[\w~.-]{31,}", ["<alnum 3>8Q~<alnum 34>"]),  # Microsoft Entra
    _around(r"\b\w{36}", "NRAL", r"\b", ["eu01xx<hex 30>NRAL"]),  # New Relic
    _around(r"\b\w{14}", r"\.atlasv1\.", r"[\w=-]{60,}", ["<alnum 14>.atlasv1.<alnum 64>"]),  # Terraform
    _around(r"\b[0-9a-f]{32}", r"-us\d", r"\d?\b", ["<hex 32>-us14"]),  # Mailchimp
)
