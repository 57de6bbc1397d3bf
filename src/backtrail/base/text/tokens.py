"""Guessing how many of a model's tokens a text takes."""

# On the high side for prose, and about right for code and Chinese.
BYTES_PER_TOKEN = 3


def estimate_tokens(text: str) -> int:
    return len(text.encode(errors="replace")) // BYTES_PER_TOKEN + 1
