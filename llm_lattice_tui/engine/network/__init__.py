"""One run of a network: compiled from the members' tables, or by live calls."""
