"""Monitoring of samples and periods against a reference."""
