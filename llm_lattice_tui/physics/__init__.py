"""Crowds, graphs, policies, reference rules and the kernels. Nothing here reads or writes."""
