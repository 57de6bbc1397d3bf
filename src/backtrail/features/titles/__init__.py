"""Naming sessions, by hand or with a model."""
