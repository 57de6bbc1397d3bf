"""What agents recall through: note search, importing a session, and the brief at a session's start."""
