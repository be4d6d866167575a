"""The one reader of the files that users bring: their text, their table, and its cells."""
