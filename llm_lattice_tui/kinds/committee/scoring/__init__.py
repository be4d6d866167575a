"""The figures of committees and of vote logs."""
