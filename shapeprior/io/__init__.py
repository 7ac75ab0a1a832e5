"""Reading and writing files. Start at `reading`, `labels` and `writing`. A new image format is added in `formats`."""
