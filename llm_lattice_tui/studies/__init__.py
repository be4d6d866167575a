"""What a user asks for, with no screen and no printing."""
