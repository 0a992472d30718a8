"""The window. It presents, and never decides. Its modules need a running Ghidra, apart from `hook` and `markdown`."""
