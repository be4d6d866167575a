"""The fit of the majority force to adoption curves."""
