"""Probing the adoption curve of a group."""
