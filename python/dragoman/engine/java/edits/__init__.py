"""The kinds of edit. Each plans a request as a slot and two states, and reads and writes that slot."""
