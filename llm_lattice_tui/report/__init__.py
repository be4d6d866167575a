"""A report's document and plots, and the renderers that lay them out."""
