"""Measures, batches, cross-validation, shape statistics and reports."""
