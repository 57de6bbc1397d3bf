"""`serve` starts a real server."""

from tests.support.web import serve

__all__ = ["serve"]
