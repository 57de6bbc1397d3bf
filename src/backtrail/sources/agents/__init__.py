"""One file for each agent, or a folder for a large one."""
