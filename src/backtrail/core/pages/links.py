"""Addresses inside the web app. They hold full ids, which stay unique as the history grows."""

from typing import Any
from urllib.parse import quote, urlencode


def url(route: str, /, **parameters: Any) -> str:
    """Parameters that are None or empty are left out."""
    given = {name: value for name, value in parameters.items() if value is not None and value != ""}
    query = urlencode(given, doseq=True, safe="/:")
    return f"{route}?{query}" if query else route


def session_url(full_id: str, route: str = "/sessions", /, **parameters: Any) -> str:
    return url(f"{route}/{quote(full_id, safe=':')}", **parameters)
