"""Everything here imports Ghidra's classes, so it is imported only after `engine.runtime.start`."""
