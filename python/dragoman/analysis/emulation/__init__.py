"""Runs single functions in Ghidra's p-code emulator, with models in place of the C library."""
