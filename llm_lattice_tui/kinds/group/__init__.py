"""A group in which every agent sees all the others."""
