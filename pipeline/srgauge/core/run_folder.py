"""The names in a run's folder. Listing passes them over, and no output may replace them."""

RECORD = "run.json"
SCORES = "scores.parquet"
MAPS = "maps.zarr"
ENCODED = "encoded"
HELD = "_srgauge.held.parquet"
LOCK = "_srgauge.lock"
UNFINISHED = "_srgauge.unfinished"
WORK = "_srgauge"
PARTS = (RECORD, SCORES, MAPS, ENCODED, HELD, LOCK, UNFINISHED, WORK)
