"""One module for each tool, named after it, with a function of that name under `@tool`."""
