"""Estimates for committees and vote logs. Their errors come from the questions."""
