"""Presents results as HTML pages and CSV tables.

`batch`, `case`, `comparison`, `inspection` and `validation` each write the files of one command, and a new section or
column goes there. Three tables take their columns from a dataclass instead: results.csv from `batch.row.Row`,
summary.csv from `analysis.validation.Estimate`, and the measures of cases.csv from `analysis.metrics.Score`.

They share `page` (HTML), `charts` (plots), `overlays` (an outline on slices of its scan) and `surface_views` (3D).
"""
