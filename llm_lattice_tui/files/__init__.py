"""Presets on disk, the results folder, and other people's logs."""
