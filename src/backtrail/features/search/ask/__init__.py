"""Answering a question from the history, with citations that are checked."""
