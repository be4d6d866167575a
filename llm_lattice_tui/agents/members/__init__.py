"""Crowds that mix several sorts of agent, and whose recording is simply their replies."""
