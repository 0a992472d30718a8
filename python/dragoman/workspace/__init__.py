"""One program as the rest of the product sees it: its facts, its store and, when it must, its engine."""
