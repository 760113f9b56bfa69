"""Turn batches of rows into a dataset: columns, roles, row filters and the log of excluded rows."""
