"""Ghidra behind plain data. Modules in `engine.java` need a running JVM; the others never start one on import."""
