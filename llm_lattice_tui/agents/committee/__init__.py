"""What the members of a committee are asked, and how their answers are obtained."""
