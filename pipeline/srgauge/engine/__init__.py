"""Plan a run, score its pairs in batches and tiles, and record their rows."""
