"""Evidence: for each voxel, log p(inside) - log p(outside)."""
