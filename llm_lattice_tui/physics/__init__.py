"""Policies, reference rules and the lattice. Arrays only, no I/O."""
