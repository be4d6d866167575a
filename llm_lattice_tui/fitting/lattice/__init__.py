"""The fit of J̃ and h̃ to logs of lattice updates."""
