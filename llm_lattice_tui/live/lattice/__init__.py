"""A lattice on the Live screen, with its twin and its steering."""
