"""Build the report as a format-independent document."""
