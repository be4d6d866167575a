"""Prompts, replies, model servers, and the policies measured from them."""
