"""A committee on the Live screen."""
