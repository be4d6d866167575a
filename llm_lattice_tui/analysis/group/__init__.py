"""Estimates for groups: the majority force, the critical size and the time to consensus."""
