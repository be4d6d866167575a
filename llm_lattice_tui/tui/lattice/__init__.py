"""How the app shows lattices."""
