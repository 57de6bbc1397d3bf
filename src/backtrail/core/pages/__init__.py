"""Templates, the stylesheet and the script, shared by every page."""
