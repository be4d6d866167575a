"""The panes of a committee."""
