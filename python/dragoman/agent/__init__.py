"""The conversation with a model: its loop, its context, its citations and its workflows."""
