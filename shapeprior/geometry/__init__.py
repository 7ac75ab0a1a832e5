"""Affines, grids, resampling, masks, distance maps and surfaces. Nothing here touches a file."""
