"""One run, compiled or live, and its length."""
