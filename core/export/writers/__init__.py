"""Render a document as text, HTML, Word or Excel."""
