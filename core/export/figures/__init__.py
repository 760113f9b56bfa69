"""Render charts and the summary slide as SVG."""
