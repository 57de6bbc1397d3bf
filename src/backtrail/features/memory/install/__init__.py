"""Registering the MCP server, the skill and the session-start hook with an agent."""
