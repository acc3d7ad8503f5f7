"""Where images come from, and how each format is read."""
