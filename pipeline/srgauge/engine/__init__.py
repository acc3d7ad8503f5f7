"""Batches, tiles and halos, the task functions, and their dispatch on Dask."""
