"""Estimates for lattices: the order, the couplings and finite-size scaling."""
