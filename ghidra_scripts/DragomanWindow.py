# Opens the Dragoman window in this tool.
# @category Dragoman
# @runtime PyGhidra
