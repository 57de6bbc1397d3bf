"""Facts about repositories. Nothing here writes to one."""
