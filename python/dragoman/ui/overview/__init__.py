"""The parts of the Overview view."""
