"""`scorelens evaluate`, the command-line interface to the core."""
