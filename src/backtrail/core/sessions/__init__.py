"""Stored sessions in their public shape: finding, listing and reading them."""
