"""Judging a model from its policy alone, with no simulation."""
