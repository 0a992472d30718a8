"""Serves the tools to other programs: MCP, the window's loopback endpoint, and REST."""
