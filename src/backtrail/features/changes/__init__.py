"""What a session changed, and which session wrote a line or a commit."""
