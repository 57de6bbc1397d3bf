"""Where Ollama is, and whether text may be sent there."""

import re
from collections.abc import Mapping

from backtrail.base.regexes import regex
from backtrail.core.llm.errors import ModelUnavailable
from backtrail.core.llm.http import Server

_DEFAULT_PORT = 11434
# A server told to listen everywhere is reached on this machine.
_WILDCARDS = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "[::]": "[::1]"}
_ADDRESS = regex(r"(?:(\w+)://)?([^/]*@)?(\[[^\]/]*\]|[^:/]*)(?::(\d*))?(/.*)?")


def ollama_url(typed: str) -> str:
    """`OLLAMA_HOST` as a URL, read as Ollama's own client reads it."""
    text = typed.strip().strip("\"'").strip()
    if text.count(":") > 1 and re.fullmatch(r"[0-9a-fA-F:]+", text):
        text = f"[{text}]"
    if not (parts := _ADDRESS.fullmatch(text)):
        raise ValueError("not an address")
    scheme, login, host, port, path = parts.groups("")
    port = port or ("" if scheme else str(_DEFAULT_PORT))
    return f"{scheme or 'http'}://{login}{_WILDCARDS.get(host, host)}{port and ':'}{port}{path.rstrip('/')}"


def ollama_server(env: Mapping[str, str], *, named: bool) -> Server:
    """`named` is whether the user chose Ollama by flag or setting, which a server elsewhere needs."""
    try:
        server = Server(ollama_url(env.get("OLLAMA_HOST", "")))
    except ValueError:
        raise ModelUnavailable(
            "OLLAMA_HOST is not an address. Write it as host:port, such as 127.0.0.1:11434."
        ) from None
    if not server.is_local and not named:
        raise needs_consent(f"OLLAMA_HOST points off this machine ({server.url})")
    return server


def needs_consent(reason: str) -> ModelUnavailable:
    return ModelUnavailable(
        f'{reason}, so nothing was sent. To allow it, use --summarizer ollama or set summarizer = "ollama".'
    )
