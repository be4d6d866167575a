"""The widgets that screens and kinds share."""
