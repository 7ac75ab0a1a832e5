"""Medial-ball shape spaces and their skin surfaces (Abhau et al. 2013)."""
