"""Agents on any graph, with several labels and several members."""
