"""Letting a running `serve` answer the read-only commands, since it has their code loaded already."""
