"""Edits in Ghidra.

A *kind* reads and writes one sort of slot. A *planner* turns a request into changes of such slots. `catalogue` lists
both.
"""
