"""Jobs that run a chunk at a time, on threads or on a Dask cluster."""
