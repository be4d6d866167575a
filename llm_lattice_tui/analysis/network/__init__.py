"""Estimates for networks."""
