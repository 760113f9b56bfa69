"""Monitoring of a directory of saved analyses in one run."""
