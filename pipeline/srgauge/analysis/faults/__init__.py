"""Find the slips that lower a score: shifts, swapped channels, wrong levels and misnumbered frames."""
