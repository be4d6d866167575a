"""A report's document laid out for the terminal, as figure files and as an HTML page."""
