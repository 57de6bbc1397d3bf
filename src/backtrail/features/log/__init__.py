"""The daily log: what was asked, what was committed and what is open."""
