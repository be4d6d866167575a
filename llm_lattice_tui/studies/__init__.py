"""A study from start to finish: its plan, its cost, its runs and its findings."""
