"""The queue of studies, and the worker that runs them."""
