"""Files and Parquet tables, on a local disk or at any fsspec URL."""
