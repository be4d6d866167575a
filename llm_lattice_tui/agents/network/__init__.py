"""What the agents of a network are asked, and how their policy is measured."""
