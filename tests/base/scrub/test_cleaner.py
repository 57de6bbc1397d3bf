import base64
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from backtrail.base.scrub import REDACTED, Cleaner
from backtrail.base.scrub.cleaner import PLAIN_WORDS
from tests.support.secrets import noise, private_key, tokens

clean = Cleaner()
VALUE = noise(14)
COMMIT = noise(40, "0123456789abcdef")


@pytest.mark.parametrize("name", tokens())
@pytest.mark.parametrize("frame", ["{}", "use {} for it.", '"{}"', "line\\n{}\\n", "({})", "キーは{}です"])
def test_a_token_is_redacted_wherever_it_stands(name, frame):
    if name in ("base64", "hex") and "\\n" in frame:
        frame = frame.replace("\\n", "\n")
    assert clean(frame.format(tokens()[name])) == frame.format(REDACTED)


@pytest.mark.parametrize(
    "frame",
    [
        "API_KEY={}",
        "export DB_PASSWORD={} && make",
        "PGPASSWORD={} psql",
        "DB_PASS={}",
        "SECRET_KEY_BASE={}",
        "STRIPE_KEY={}",
        "aws_secret_access_key = {}",
        "GITHUB_TOKEN='{}'",
        'os.environ["SERVICE_TOKEN"] = "{}"',
        '{{"password": "{}", "user": "admin"}}',
        '{{"apiKey":"{}"}}',
        '{{\\"client_secret\\": \\"{}\\"}}',
        "db:\n  password: {}\n  port: 5432",
        "private_key: |\n  {}\nport: 1",
        "api_key: str = '{}'",
        "'secret' => '{}',",
        "X-Api-Key: {}",
        "//registry.example.com/:_authToken={}",
        "https://example.com/feed?page=2&access_token={}&sort=new",
        "Server=db;Password={};Database=shop",
        "Authorization: Bearer {}",
        "curl -H 'authorization: Basic {}' https://example.com",
        '{{"Authorization": "Bearer {}"}}',
        "Cookie: session={}",
        "postgres://app:{}@db.internal:5432/shop",
        "redis://:{}@localhost",
        "curl -u admin:{} https://example.com",
        "mysql -u root -p{} shop",
        "deploy --api-key {} --force",
        "deploy --password={}",
        'key: "DB_PASSWORD={}"',
    ],
)
def test_the_value_goes_and_the_field_name_stays(frame):
    assert clean(frame.format(VALUE)) == frame.format(REDACTED)


@pytest.mark.parametrize(
    ("frame", "value"),
    [
        ("PASSWORD={}", "swordfish"),
        ("password={}", "swordfish"),
        ("password: {}", "swordfish"),
        ("PASSWORD={}", "123456"),
        ("DB_PASSWORD={}", "p@ss(w0rd!#x"),
        ("DB_PASSWORD={}", "$ecr3t!pw"),
        ("DB_PASSWORD={}", "Tr0ub(4dor"),
        ('"password": "{}"', "correct horse battery staple"),
        ('"password": "{}"', 'with \\" a quote'),
        ("client_secret: {}", "abcdefghijkl"),
        ("API_TOKEN={}", COMMIT),
        ("API_TOKEN={}", "ab!1" * 300),
        ("https://example.com/?key=a" + "&x=1" * 200 + "&token={}", VALUE),
        ("Authorization: Bearer {}", "abcdefgh"),
        ("mysql://root:{}@db/shop", "p@ss:word"),
        ("mysql://root:{}@db/shop", "pa/ss+word"),
    ],
)
def test_weak_and_awkward_values_go_too(frame, value):
    assert clean(frame.format(value)) == frame.format(REDACTED)


def test_a_private_key_goes_whole_or_cut_short():
    body = "\n".join(noise(64, seed=line) for line in range(4)) + "\nab=="
    assert clean(f"before\n{private_key(body)}\nafter") == f"before\n{REDACTED}\nafter"
    assert clean(private_key(body).replace("\n", "\\n")) == REDACTED
    assert clean(private_key(body)[:120]) == REDACTED


def test_a_colour_code_inside_a_key_does_not_hide_it():
    key = tokens()["github"]
    assert clean(f"{key[:4]}\x1b[1;31m{key[4:]}\x1b[0m") == REDACTED


@pytest.mark.parametrize(
    "text",
    [
        f"commit {COMMIT}",
        f"https://github.com/example/shop/blob/{COMMIT}/src/components/CartTotal.tsx#L10",
        f"GIT_COMMIT={COMMIT}",
        f"image@sha256:{noise(64, '0123456789abcdef')}",
        "3f2a91c4-7b1e-4c55-9d0a-5e6f7a8b9c0d",
        "/home/dev/.claude/projects/-home-dev-code-Shop2/3f2a91c4-7b1e-4c55-9d0a-5e6f7a8b9c0d/subagents",
        "rollout-2026-03-01T10-00-00-01a2abb2-2d6c-77d2-b3e8-a2b42e371a34.jsonl",
        "src/main/java/com/example/billing/v2/OAuth2ClientCredentialsGrantRequestEntityConverter.java",
        "/var/folders/zz/zyxvpxvq6csfxvn_n0000000000000/T/pytest-of-dev/pytest-12/test_it0",
        "AbstractSingletonProxyFactoryBeanPostProcessorRegistry",
        "test_that_a_very_long_name_with_2_numbers_in_it_survives_utf8",
        "MAXIMUM_NUMBER_OF_CONCURRENT_CONNECTIONS_PER_HOST",
        "feature/PROJ-1234-add-OAuth2-login-to-the-iOS-app",
        "-" * 70 + "\n" + "=" * 70 + "\n" + "a" * 70,
        "PORT=8080 DEBUG=true NODE_ENV=production LOG_LEVEL=info",
        "max_tokens=4096, MAX_TOKENS=100000 TOKEN_TTL=3600",
        '{"input_tokens": 12, "key": "rates", "author": "someone", "token_type": "bearer"}',
        "PWD=/home/dev/code SSH_KEY=~/.ssh/id_ed25519 PASSWORD_FILE=/run/secrets/db",
        "API_KEY=$OPENAI_API_KEY TOKEN=${TOKEN} password: <your password>",
        "token: ${{ secrets.GITHUB_TOKEN }}",
        "token = get_token(user)\napi_key = os.environ['KEY']\npassword = self.password",
        "connect(user=user, password=password, sort_key=created)",
        "def login(password: str, token: Optional[str] = None):",
        "if token == expected:",
        "name = whoami(token=token)['name']\nuser, password = proxy_auth",
        "API_KEY=os.getenv('API_KEY')",
        "The token: it expires after an hour. Use Bearer authentication.",
        "SyntaxError: Unexpected token: punc",
        "pip install sk-learn-pipeline-helpers for the task-management-dashboard-app",
        "http://localhost:8080/users/@me git@example.com:team/shop.git",
        "--- PASS: TestRounding (0.00s)",
        "monkey=banana keyboard: qwerty",
        "crème brûlée 抹茶 👩‍💻\n\ttabbed",
    ],
)
def test_ordinary_text_survives(text):
    assert clean(text) == text


def test_nearly_every_unlabelled_random_run_of_the_shortest_length_is_caught():
    rng = random.Random(1)
    runs = [base64.b64encode(rng.randbytes(30)).decode() for _ in range(2000)]
    assert sum(clean(run) == REDACTED for run in runs) >= 1980


def test_control_sequences_and_broken_unicode_are_removed():
    dirty = "\x1b[2Ja\x1b]0;title\x07b\x9b31mc\0\x08d\r\ne\u202ef\ud83d"
    assert clean(dirty) == "abcd\nef\ufffd"


def test_the_users_patterns_apply_and_leave_earlier_marks_alone():
    own = Cleaner([r"acme-\d{4}", "act"])
    assert own(f"acme-1234 {REDACTED}") == f"{REDACTED} {REDACTED}"
    assert own.version != clean.version


@pytest.mark.parametrize(
    "unit", ["key=", "token: ", "password='", "eyJ", "://a:", "Aa1", "-----BEGIN PRIVATE KEY-----", "curl -u"]
)
def test_long_repetitive_text_is_handled(unit):
    assert clean(unit * 30_000 + " the end").endswith("end")


@given(st.text(), st.text(), st.sampled_from(sorted(tokens())), st.integers(0, 50))
def test_no_planted_secret_survives_in_any_text(before, after, name, seed):
    secret = tokens(seed)[name]
    cleaned = clean(f"{before}\n {secret} {after}")
    assert secret[-14:] not in cleaned
    assert clean(cleaned) == cleaned


LABELS = st.sampled_from(
    ["bearer", "Bearer", "authorization", "basic", "token", "password", "cookie", "curl"]
)


@given(
    st.lists(LABELS | st.from_regex(PLAIN_WORDS.pattern, fullmatch=True), min_size=1, max_size=4).map(
        " ".join
    )
)
def test_the_shortcut_for_plain_words_skips_nothing_that_a_rule_would_change(text):
    without_shortcut = Cleaner(["(?!)"])

    assert clean(text) == without_shortcut(text)


def test_a_users_pattern_applies_to_plain_words():
    assert Cleaner(["acme"])("ask acme") == f"ask {REDACTED}"
