"""Runs as users see them: summaries, the regression gate, conventions and equal-size comparisons."""
