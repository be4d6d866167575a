"""Speed, as ratios to something else measured in the same run: `make bench [ARGS=NAME]`."""
