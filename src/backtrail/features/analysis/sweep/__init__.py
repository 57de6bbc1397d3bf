"""The sweep strategy, for models that cannot write code: read every window, then compare what was found."""
