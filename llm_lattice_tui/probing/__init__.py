"""Judging a model by its policy alone: probe, verify, audit and tune."""
