"""Asking agents: reading their replies, measuring their odds, and recording both."""
