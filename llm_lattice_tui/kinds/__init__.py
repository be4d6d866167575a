"""The kinds of study, a folder each. They never import each other."""
