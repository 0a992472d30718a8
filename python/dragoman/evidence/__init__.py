"""The notebook, the evidence graph and captures: what is known about a build, and how it is known."""
