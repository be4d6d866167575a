"""What studies of lattices and of groups share: one policy, followed update by update."""
