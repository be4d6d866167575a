"""A group on the Live screen."""
