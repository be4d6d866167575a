"""The terminal app: its frame, its screens, their widgets and the live session."""
