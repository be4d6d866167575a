"""Agents on a periodic square grid, who each see four neighbours."""
