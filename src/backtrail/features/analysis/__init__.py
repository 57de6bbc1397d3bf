"""Decisions, owners, deadlines and contradictions in more text than a model can read at once."""
