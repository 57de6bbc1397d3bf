"""Durable Markdown notes, in the folder layout that Agent-note uses."""
