"""All that knows of Dask: reaching a cluster, carrying tasks to it, and lazy arrays."""
