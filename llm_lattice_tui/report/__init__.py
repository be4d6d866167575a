"""Summaries, plots and pages."""
