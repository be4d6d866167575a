"""Probing the policy of a lattice, and tuning its prompt."""
