"""Runtime captures: tracing a run, sealing it as a pack, and asking about it."""
