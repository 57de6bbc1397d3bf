"""A made-up history in a scratch folder, read by the same code as a real one."""
