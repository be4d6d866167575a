"""How the app shows groups."""
