"""Utilities for every layer: messages, translation, formatting, concurrency and arrays."""
