"""BNQL: parsed into a tree, checked against the vocabulary, and run as SQL on the facts."""
