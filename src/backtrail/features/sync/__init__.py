"""One history on every machine: exchanging sessions and marks over SSH and through a hub."""
