"""The graphs that networks and games are played on: their settings, shapes, files and seats."""
