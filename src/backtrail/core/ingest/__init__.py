"""The one incremental loop from sources to the store."""
