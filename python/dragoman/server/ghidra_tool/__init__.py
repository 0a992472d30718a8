"""The `ghidra` profile: one tool with the actions, inputs and results of pi-ghidra."""
