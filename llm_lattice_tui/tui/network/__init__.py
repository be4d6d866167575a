"""The panes of a network."""
