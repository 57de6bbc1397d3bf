"""Keeping the store for years: pins, forgetting, pruning, backups, repair and schedules."""
