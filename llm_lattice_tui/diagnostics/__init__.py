"""Checks of this machine, its servers and its GPU."""
