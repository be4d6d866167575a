"""Readers of other people's tables: update logs, adoption curves and scores."""
