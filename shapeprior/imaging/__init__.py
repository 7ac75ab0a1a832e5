"""Reading, writing, grids, masks, surfaces and distance maps."""
