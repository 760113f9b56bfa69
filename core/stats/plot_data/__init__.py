"""Points and grids for charts, computed at the resolution of a viewport."""
