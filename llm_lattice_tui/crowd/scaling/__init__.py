"""The estimates at each size and temperature, and how they scale with the size."""
