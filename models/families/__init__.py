"""What depends on the kind of outcome: its link, its bounds, its censoring, and the words for it."""
