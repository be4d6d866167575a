"""What studies of committees and of networks share: members, and the replies that they gave."""
