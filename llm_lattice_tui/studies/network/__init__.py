"""What is particular to a study of networks."""
