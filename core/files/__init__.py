"""File readers, which turn bytes into batches of rows."""
