"""The one registry that chat, the CLI, MCP, scripts and the window all call."""
