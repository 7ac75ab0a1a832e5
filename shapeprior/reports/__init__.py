"""HTML pages, tables, charts and pictures."""
