"""Fits to the vote logs of other programs."""
