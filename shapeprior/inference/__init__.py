"""From a scan to a result. `pipeline.segment` is the entry point."""
