"""Finding cases in folders, pairing labels with images, and tables of cases and people."""
