"""Listing and reading stored sessions."""
