"""The moment-aligned level set (Platero et al.)."""
