"""One module for each view, with a subclass of `View` named after it. The window finds them by file name."""
