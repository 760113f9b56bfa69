"""Low-level parsing of text into lines, table layouts and numbers."""
