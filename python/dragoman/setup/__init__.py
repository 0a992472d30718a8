"""Getting Dragoman ready on a machine, and keeping it so."""
