"""The report on networks."""
