"""Suggestions for a function or a whole program: first what is exact and free, then what a model makes of the rest."""
