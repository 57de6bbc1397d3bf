"""A repository's address, which is the same in every clone of it."""

from backtrail.base.log import log_ignored
from backtrail.base.regexes import regex

_URL = regex(r"(?:[a-z+]+://)?(?:[^/]*@)?(?P<host>[^/:]*)(?::\d+(?=/))?[:/]+(?P<path>.*?)(?:\.git)?/*")


def repository_address(repository: str) -> str | None:
    """Such as github.com/owner/name, from the remote `origin` or else the first. It holds no credential."""
    import subprocess

    command = ["git", "-C", repository, "config", "--local", "--get-regexp", r"^remote\..*\.url$"]
    try:
        listed = subprocess.run(
            command, capture_output=True, text=True, errors="replace", timeout=5, check=False
        )
    except (OSError, subprocess.TimeoutExpired):
        log_ignored()
        return None
    urls = dict(line.partition(" ")[::2] for line in listed.stdout.splitlines())
    parts = _URL.fullmatch(urls.get("remote.origin.url") or next(iter(urls.values()), ""))
    return f"{parts['host']}/{parts['path']}".lower() if parts and parts["host"] not in (".", "..") else None
