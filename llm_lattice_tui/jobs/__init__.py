"""The queue of studies and its worker, and the work behind the app's forms."""
