"""A design to deploy: choosing it for a target, saving it, and showing its decisions."""
