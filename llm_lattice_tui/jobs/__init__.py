"""The queue of studies, and its worker."""
