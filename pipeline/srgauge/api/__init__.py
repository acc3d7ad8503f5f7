"""The public functions, and job files."""
