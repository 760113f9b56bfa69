"""Rendering of export documents to pages and images, independently of any widget."""
