"""What the two Slicer panels share."""
