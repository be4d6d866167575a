"""The reader of vote logs."""
