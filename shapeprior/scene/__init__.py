"""MRML nodes to and from our types."""
