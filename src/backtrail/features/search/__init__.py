"""Finding sessions and notes by word or by meaning."""
