"""A network on the Live screen."""
