"""Columns as filters, splits and binned model inputs."""
