"""Data flow on raw p-code: each function is summarised once, callees first, and paths join the summaries."""
