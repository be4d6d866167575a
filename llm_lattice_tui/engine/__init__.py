"""One run of a crowd, compiled or live, or one sitting of a committee."""
