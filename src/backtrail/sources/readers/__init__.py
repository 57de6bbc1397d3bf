"""What the agents' readers share."""
