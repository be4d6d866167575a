"""Pure functions from arrays and frames to estimates with errors."""
