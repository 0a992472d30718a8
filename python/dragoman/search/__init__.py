"""Finds things in a program: by meaning, by likeness, by text and by bytes."""
