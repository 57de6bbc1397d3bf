"""Tokens, their cost, and usage limits."""
