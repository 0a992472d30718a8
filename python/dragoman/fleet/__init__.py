"""Triage or a query over every executable in a tree, in local processes or on a cluster."""
