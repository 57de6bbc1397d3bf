"""Fake secrets, assembled at run time so that no scanner finds one in the repository."""

import base64
import random
import re
import string

ALPHANUMERIC = string.ascii_letters + string.digits


def noise(length, alphabet=ALPHANUMERIC, seed=0):
    return "".join(random.Random(f"{seed}{length}{alphabet}").choices(alphabet, k=length))


def _segment(text):
    return base64.urlsafe_b64encode(text.encode()).decode().rstrip("=")


def tokens(seed=0):
    """Secrets that need no context, by name."""

    def some(length, alphabet=ALPHANUMERIC):
        return noise(length, alphabet, seed)

    return {
        "anthropic": "sk-" + "ant-api03-" + some(90, ALPHANUMERIC + "-_") + "AA",
        "openai": "sk-" + some(48),
        "openai project": "sk-" + "proj-" + some(31),
        "google": "AI" + "za" + some(35),
        "hugging face": "hf" + "_" + some(34, string.ascii_letters),
        "stripe": "sk" + "_live_" + some(24),
        "github": "gh" + "p_" + some(36),
        "github fine-grained": "github" + "_pat_" + some(22) + "_" + some(59),
        "gitlab": "gl" + "pat-" + some(20),
        "slack": "xo" + "xb-" + some(12, string.digits) + "-" + some(24),
        "aws": "AK" + "IA" + some(16, string.ascii_uppercase + "234567"),
        "jwt": ".".join([_segment('{"alg":"HS256"}'), _segment(f'{{"sub":"{some(9)}"}}'), some(43)]),
        "base64": base64.b64encode(random.Random(seed).randbytes(64)).decode(),
        "hex": some(64, "0123456789abcdef"),
    }


def private_key(body):
    kind = "RSA PRIVATE" + " KEY"
    return f"-----BEGIN {kind}-----\n{body}\n-----END {kind}-----"


ALPHABETS = {
    "alnum": ALPHANUMERIC,
    "hex": "0123456789abcdef",
    "upper": string.ascii_uppercase + "234567",
    "digits": string.digits,
}


def fill(example, rng):
    """A rule's example with random values in it, and those values."""
    values = []

    def value(slot):
        alphabet, length = (ALPHABETS[slot[1]], int(slot[2])) if slot[1] else (ALPHANUMERIC, 20)
        values.append("".join(rng.choices(alphabet, k=length)))
        return values[-1]

    return re.sub(r"<(\w+) (\d+)>|@@", value, example), values


def passwords_with_symbols(count, rng):
    alphabet = ALPHANUMERIC + string.punctuation
    return ["".join(rng.choices(alphabet, k=rng.randint(12, 24))) for _ in range(count)]


def survives(secret, cleaned):
    """Whether six characters in a row of it are left."""
    return any(secret[start : start + 6] in cleaned for start in range(len(secret) - 5))
