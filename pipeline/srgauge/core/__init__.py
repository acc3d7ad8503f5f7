"""Errors, options, geometry and the other words that every layer shares."""
