"""Pictures of a program, its report and its archive."""
