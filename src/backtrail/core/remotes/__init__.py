"""Other machines and hubs: which there are, how each is reached, and what runs there now."""
