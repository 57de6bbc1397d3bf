"""What fixed an error the last time: finding where it occurred, and what was done until it passed."""
