"""Compares two builds of a program, and carries the work on one over to the other."""
