"""Agents with two to six labels on any graph."""
