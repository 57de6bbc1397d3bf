"""Passwords given to programs: in flags, in SQL statements and in their own files."""

import re
from collections.abc import Iterator

from backtrail.base.scrub.engine import Rule
from backtrail.base.scrub.marks import Span
from backtrail.base.scrub.requests import unless_placeholder
from backtrail.base.scrub.values import is_placeholder, value_at

# A command goes on over continued lines, and ends where the next one begins.
_ARGUMENTS = r"(?:[\\^`] ?\n[+-]?|(?! &&? | \|\|? |; )[^\n])*+"
_USER = r"""["']?[^\s:"']{0,128}:"""
_SECRET_FLAG = (
    r"--(?:[\w-]{0,40}(?:password|passwd|passphrase|token|secret|(?:api|access|secret|account)-?key)"
    r"|pass|pwd|requirepass|secret-string)"
)
_NO_PASSWORD = r"--?[a-z-]*(?:=.*)?|\W|\d+:\d+"
_GAP = r"(?:\s|\\\n[+-]?){1,80}"


def _value(match: re.Match[str]) -> Iterator[Span]:
    """Whatever follows the match, unless it is a placeholder, the next flag or a pair of ports."""
    value = value_at(match.string, match.end())
    if value and not is_placeholder(value.text) and not re.fullmatch(_NO_PASSWORD, value.text):
        yield value.span


def _flag_value(match: re.Match[str]) -> Iterator[Span]:
    """Help texts and prose put a word after a flag too."""
    for start, end in _value(match):
        word, is_quoted = match.string[start:end], start > match.end()
        if is_quoted or not re.fullmatch(r"[a-z]{1,6}[.,:]?|\[?[A-Z_]+\]?", word):
            yield start, end


def _program(names: str, flags: str, *examples: str, harmless: tuple[str, ...] = ()) -> Rule:
    """`flags` matches all that stands between a space and the password."""

    def locate(command: re.Match[str]) -> Iterator[Span]:
        done = 0
        for flag in re.compile(rf"(?<=\s)(?:{flags})").finditer(command.string, *command.span()):
            if flag.start() >= done:
                for start, done in _value(flag):
                    yield start, done

    name = rf"\b(?:{names})(?:\.exe)? "
    return Rule(name, name + _ARGUMENTS, locate, examples=examples, harmless=harmless)


def _unless_address(match: re.Match[str]) -> Iterator[Span]:
    if not re.fullmatch(r"[0-9a-fA-F:/*]+\W*", match[0]):
        yield from unless_placeholder(match)


_SQL = (
    r"(?i:identified (?:with \w{1,40} )?by|(?:with|encrypted|login|superuser|createdb|set) password"
    r"(?: for \S{1,80} =)?)[ =]{1,3}"
    r"|PASSWORD[ (]"
)
_NETRC = (
    r"\b(?:machine\s{1,9}[\w-]{1,60}[.:][\w.:-]{1,99}\s|(?:machine [\w-]{1,60}|default)\n|machine localhost )"
)
_PGPASS = r":(?:\d{4,5}|\*):[A-Za-z_*][\w-]{0,63}:[A-Za-z_*][\w.@-]{0,63}:"

RULES = (
    _program(
        "curl",
        rf"(?:-[a-zA-Z]{{0,6}}[uU] ?|--(?:proxy-)?user[ =]){_USER}"
        r"|(?:-[a-zA-Z]{0,6}b|--cookie) (?=\S{1,80}=)",
        "curl -su admin:@@ https://example.com",
        "curl https://example.com \\\n  -X POST \\\n  -u admin:@@",
        "curl -b 'sessionid=@@' https://example.com",
        harmless=("curl -b cookies.txt https://example.com", "curl -u $USER:$TOKEN https://example.com"),
    ),
    _program(
        "curl", r"""(?:-u|--user) ["']?(?=[\w-]{16,200}:["']?(?:\s|\Z))""", "curl https://example.com -u @@:"
    ),
    _program("ab|skopeo|podman|buildah", rf"(?:-A|--[a-z-]{{0,5}}creds)[ =]{_USER}", "ab -A admin:@@ host/"),
    _program("lftp", r"""-u ["']?[^\s,]{1,80},""", "lftp -u admin,@@ example.com"),
    _program("sqlplus|sqlldr|expdp|impdp", r"\w{1,40}/(?=\S{1,80}@)", "sqlplus scott/@@@orcl"),
    _program("xfreerdp|signtool", r"/p[: ]", "xfreerdp /u:admin /p:@@ /v:host"),
    _program("p(?:link|scp|utty)", r"-pw ", "plink -pw @@ admin@host"),
    _program("net user|wpa_passphrase", r"(?<=user |rase )\S{1,80} (?!/)", "net user admin @@ /add"),
    _program("https?|xh", rf"(?:-a|--auth)[ =]{_USER}", "http -a admin:@@ example.com"),
    _program(
        r"mysql\w{0,8}|mariadb(?:-\w{1,8})?|7za?|unrar|rar",
        r"-p(?=\S)",
        "mysqldump -h db \\\n  -u root \\\n  -p@@ shop",
        "7z x -p@@ backup.7z",
        harmless=("mysql -u root -p shop", "docker run --name mysql -p3306:3306 mysql"),
    ),
    _program(
        r"(?:docker|podman|buildah|nerdctl|skopeo|oras|registry|oc|az|cf|acr) login"
        r"|mongo(?:sh|dump|restore|export|import)?|cqlsh|cypher-shell|useradd|twine upload"
        r"|(?:unlock|create)-keychain",
        rf"-p(?:{_GAP}|=)?",
        "docker login -u shop -p @@ registry.example.com",
        "az login --service-principal -u shop -p '@@'",
        "mongosh -u admin -p @@",
        harmless=(
            "docker login -u shop && docker run -p 80:80 shop",
            "docker run --name mongo -p 27017:27017",
        ),
    ),
    Rule(
        r"jdbc:oracle:\w{1,9}:\w{1,40}/",
        r"[\w:]+/(?P<secret>\S{1,80})(?=@)",
        unless_placeholder,
        examples=["jdbc:oracle:thin:scott/@@@db:1521:shop"],
    ),
    Rule(r"\bsshpass {1,9}-p", r"sshpass +-p ?", _value, examples=["sshpass -p @@ ssh -p 22 host"]),
    _program("(?:redis|valkey|keydb)-cli", rf"(?:-a|AUTH){_GAP}", "redis-cli -h cache -a @@ ping"),
    _program(
        "sqlcmd|bcp|osql|mosquitto_[ps]ub|zip|unzip|ipmitool", rf"-P{_GAP}", "sqlcmd -S db -U sa -P @@ -Q go"
    ),
    _program(
        r"ldap[a-z]{3,8}|add-(?:generic|internet)-password", rf"-w{_GAP}", "ldapsearch -x -w @@ -b dc=shop"
    ),
    _program("openssl", r"pass:|-k ", "openssl pkcs12 -export -passout pass:@@"),
    _program("keytool|jarsigner", rf"-\w{{0,4}}(?:store|key)pass{_GAP}", "keytool -list -storepass @@"),
    _program("ssh-keygen", r"""-[NP] (?!""|'')""", "ssh-keygen -t ed25519 -N '@@'"),
    _program("smbclient|rpcclient", r"""-U ?["']?[^\s%]{1,80}%""", "smbclient //nas/files -U admin%@@"),
    _program(
        "htpasswd", r"-\w{0,4}(?:nb|bn)\w{0,4} \S+ |-\w{0,4}b\w{0,4} \S+ \S+ ", "htpasswd -bc users admin @@"
    ),
    _program("rabbitmqctl", r"(?:add_user|change_password) \S+ ", "rabbitmqctl add_user admin @@"),
    _program("gh secret set", r"(?:-b|--body)[ =]", "gh secret set DEPLOY --body '@@'"),
    Rule(
        r"(?:echo|printf) (?:-n )?\S{1,200} \| [^\n|]{0,200}"
        r"(?:--password-stdin|--with-token|chpasswd|sudo -S)",
        r"(?:echo|printf) (?:-n )?",
        _value,
        examples=["echo @@ | docker login -u shop --password-stdin", "echo 'root:@@' | chpasswd"],
    ),
    Rule(
        f"{_SECRET_FLAG} ",
        _SECRET_FLAG + _GAP,
        _flag_value,
        examples=["deploy --api-key @@ --force", "wget --http-password '@@'", "vault --token \\\n  @@"],
        harmless=["--token TOKEN  the token to use", "--password <value>", "pass --token with a value"],
    ),
    Rule(
        rf"(?:{_SQL})N?\\?[\"']",
        rf"(?:{_SQL})",
        _value,
        examples=[
            "CREATE ROLE app WITH LOGIN PASSWORD '@@';",
            "alter user app with password '@@';",
            "SET PASSWORD FOR 'app'@'%' = '@@';",
            "CREATE USER 'app'@'%' IDENTIFIED BY '@@';",
        ],
    ),
    Rule(
        _NETRC,
        rf"{_NETRC}[\s+-]{{0,20}}(?:(?:login|account)\s+\S+[\s+-]{{1,20}}){{0,2}}password\s+(?P<secret>\S+)",
        unless_placeholder,
        examples=[
            "machine api.example.com login shop password @@",
            "machine nas\n  login shop\n  password @@",
        ],
    ),
    Rule(
        _PGPASS,
        rf"""{_PGPASS}(?P<secret>\S{{4,200}}?)(?=["']?(?:\n|\Z| >))""",
        _unless_address,
        examples=["db.internal:5432:shop:app:@@", "echo '*:*:*:postgres:@@' >> ~/.pgpass"],
        harmless=["2001:4860:abcd:ef01:2345:6789:abcd:ef01"],
    ),
)
