"""Estimates with errors, intervals, autocorrelation times, and the scale of agreement."""
