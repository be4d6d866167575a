"""The tables and plots of a report on lattices."""
