"""The docked chat."""
