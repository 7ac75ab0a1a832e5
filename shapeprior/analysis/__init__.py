"""Metrics, cross-validation and shape statistics."""
