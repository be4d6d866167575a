"""Readers of other people's files: logs, curves, scores, votes, questions and graphs."""
