"""User settings, and the saved file format with its migrations."""
