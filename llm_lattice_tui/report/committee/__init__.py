"""Reports on committees and vote logs."""
