"""Fits to logs and curves that other programs made."""
