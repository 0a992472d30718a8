"""What is derived from a program, in a SQLite file that can be deleted at any time."""
