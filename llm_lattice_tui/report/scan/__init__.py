"""The part of a report that follows a crowd along a varied key."""
