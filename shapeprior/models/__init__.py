"""Training, loading and using models."""
