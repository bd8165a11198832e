"""From raw data to a grouping, with no labels and no file access."""
