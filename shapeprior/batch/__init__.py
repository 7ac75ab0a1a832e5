"""Many scans, the record of what is done, and local and Dask workers."""
