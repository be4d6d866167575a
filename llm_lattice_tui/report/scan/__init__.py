"""The report on a scan."""
