"""An AI assistant inside Ghidra."""

__version__ = "0.1.0"
