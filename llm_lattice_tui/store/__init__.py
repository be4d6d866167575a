"""The results folder: its tables, and how it is read, written and mended."""
