"""Options to calls, and nothing else."""
