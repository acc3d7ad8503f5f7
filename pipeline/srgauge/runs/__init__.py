"""What a run stores, and the steps that change it."""
