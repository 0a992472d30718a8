"""Deterministic reviews of a program: overview, ranking, data flow and emulation."""
