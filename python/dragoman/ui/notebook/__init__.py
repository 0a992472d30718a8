"""The parts of the Notebook view."""
