"""The naming game: agents who meet in pairs, and remember their latest meetings."""
