"""Scripts as tools: their library, the sandbox that runs them, and the slots that offer them to a model."""
