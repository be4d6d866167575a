"""The Textual app. It holds no physics and sends no requests."""
