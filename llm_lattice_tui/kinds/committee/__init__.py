"""Committees that answer questions, and logs of other people's votes."""
