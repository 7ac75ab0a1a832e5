"""Metrics, cross-validation and shape statistics. It computes, and writes no file: `reports` presents its results."""
