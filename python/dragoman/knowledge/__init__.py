"""What a reverse engineer knows by heart, as data: library calls, constants, tables, idioms and jargon."""
