"""Writing prompts, reading replies, and measuring and recording the policies of models."""
