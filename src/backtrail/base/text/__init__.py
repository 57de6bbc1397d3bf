"""Plain functions over text, shared by every layer."""
