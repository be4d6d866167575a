"""Reports in the terminal, as figures and as a page."""
