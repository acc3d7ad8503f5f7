"""Pictures of maps, and the offline page."""
