"""The crowd that runs on the app's Live screen."""
